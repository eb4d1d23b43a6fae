#include "cuda/kernels/kernels.cuh"
#include "ops/interpolate/op.hpp"

namespace consistency::ops::interpolate {
namespace {

using namespace gpu;

/// The one or two pixels of an axis that an output pixel draws on.
template <class A>
struct Span {
  Index pixels[2] = {0, 0};
  A weights[2] = {1, 0};

  __device__ Span(const Geometry& g, Index i, Index from, Index to) {
    pixels[0] = i * from / to;
    if (g.is_nearest) return;
    const A half = 0.5;
    const A coordinate =
        g.align_corners
            ? static_cast<A>(from - 1) / static_cast<A>(to > 1 ? to - 1 : 1) * static_cast<A>(i)
            : fmax(static_cast<A>(from) / static_cast<A>(to) * (static_cast<A>(i) + half) - half,
                   A{0});
    pixels[0] = static_cast<Index>(fmin(coordinate, static_cast<A>(from - 1)));
    pixels[1] = pixels[0] + (pixels[0] < from - 1 ? 1 : 0);
    weights[1] = coordinate - static_cast<A>(pixels[0]);
    weights[0] = 1 - weights[1];
  }
};

/// Calls `visit(element of the data, its weight)` for element i of the output.
template <class A, class Visit>
__device__ void for_each_source(const Geometry& g, Index i, Visit visit) {
  const Span<A> y(g, i / g.output.w % g.output.h, g.images.size.h, g.output.h);
  const Span<A> x(g, i % g.output.w, g.images.size.w, g.output.w);
  const Index plane = i / g.output.area() * g.images.size.area();
  for (int corner = 0; corner < (g.is_nearest ? 1 : 4); ++corner)
    visit(plane + y.pixels[corner / 2] * g.images.size.w + x.pixels[corner % 2],
          y.weights[corner / 2] * x.weights[corner % 2]);
}

template <class A>
__global__ void resize(Geometry g, In<A> data, Out<A> output) {
  for (const Index i : grid_stride(g.planes() * g.output.area())) {
    A sum = 0;
    for_each_source<A>(g, i, [&](Index source, A weight) { sum += weight * data[source]; });
    output.store(i, sum);
  }
}

template <class A>
__global__ void spread(Geometry g, In<A> incoming, A* sums) {
  for (const Index i : grid_stride(g.planes() * g.output.area()))
    for_each_source<A>(
        g, i, [&](Index source, A weight) { atomicAdd(&sums[source], weight * incoming[i]); });
}

template <class A>
class Resize final : public Kernel {
 public:
  explicit Resize(const Node& node) : g_(node), size_(g_.planes() * g_.output.area()) {}

  Contract contract() const override {
    return {{{"data sums", g_.images.elements(), dtype_of<A>, Buffer::Use::backward, true}}};
  }

  void forward(const Call& call) const override {
    launch_threads<resize<A>>(size_, g_, In<A>(call.inputs[0]), Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    launch_threads<spread<A>>(size_, g_, In<A>(call.result_grads[0]), call.buffers[0].as<A>());
    commit<A>(call.buffers[0], call.input_grads[0]);
  }

 private:
  Geometry g_;
  Index size_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Resize>("interpolate"); }

}  // namespace consistency::ops::interpolate
