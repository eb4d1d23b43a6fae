#include "cuda/kernels/kernels.cuh"
#include "ops/pool/op.hpp"

namespace consistency::ops::pool {
namespace {

using namespace gpu;

// With `winners`, these kernels do max pooling, and write or read each window's winning pixel.
// Without it they do average pooling.

template <class A>
__global__ void pool_forward(Geometry g, In<A> data, Out<A> output, Index* winners) {
  for (const Index i : grid_stride(g.planes() * g.output.area())) {
    const Index plane = i / g.output.area() * g.images.size.area();
    A result = 0;
    Index winner = Windows::outside;
    for (Index tap = 0; tap < g.windows.taps(); ++tap) {
      const Index pixel = g.pixel(i % g.output.area(), tap);
      if (pixel == Windows::outside) continue;
      const A x = data[plane + pixel];
      if (winners == nullptr) {
        result += x;
      } else if (winner == Windows::outside || x > result || isnan(x)) {
        result = x;
        winner = pixel;
      }
    }
    if (winners != nullptr) winners[i] = winner;
    output.store(
        i, winners != nullptr ? result : result / static_cast<A>(g.divisor(i % g.output.area())));
  }
}

/// Each pixel gathers from the windows that hold it, so no atomics are needed.
template <class A>
__global__ void pool_backward(Geometry g, In<A> incoming, Out<A> data_grad, const Index* winners) {
  for (const Index i : grid_stride(g.images.elements())) {
    const Index first = i / g.images.size.area() * g.output.area();
    const Index pixel = i % g.images.size.area();
    A sum = 0;
    for (Index tap = 0; tap < g.windows.taps(); ++tap) {
      const Index position = g.position(pixel, tap);
      if (position == Windows::outside) continue;
      if (winners == nullptr) {
        sum += incoming[first + position] / static_cast<A>(g.divisor(position));
      } else if (winners[first + position] == pixel) {
        sum += incoming[first + position];
      }
    }
    data_grad.store(i, sum);
  }
}

template <class A>
class Pool final : public Kernel {
 public:
  Pool(const Node& node, bool takes_maximum)
      : g_(node), size_(g_.planes() * g_.output.area()), takes_maximum_(takes_maximum) {}

  Contract contract() const override {
    if (!takes_maximum_) return {};
    return {{{"winners", size_, DType::i64, Buffer::Use::saved}}};
  }

  void forward(const Call& call) const override {
    launch_threads<pool_forward<A>>(size_, g_, In<A>(call.inputs[0]), Out<A>(call.results[0]),
                                    winners(call));
  }

  void backward(const Call& call) const override {
    launch_threads<pool_backward<A>>(g_.images.elements(), g_, In<A>(call.result_grads[0]),
                                     Out<A>(call.input_grads[0]), winners(call));
  }

 private:
  Index* winners(const Call& call) const {
    return takes_maximum_ ? call.buffers[0].as<Index>() : nullptr;
  }

  Geometry g_;
  Index size_;
  bool takes_maximum_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Pool>("max_pool2d", true);
  kernels.add<Pool>("avg_pool2d", false);
}

}  // namespace consistency::ops::pool
