#include "ops/common/cpu.hpp"

#include <cmath>

#include "ops/pool/op.hpp"

namespace consistency::ops::pool {
namespace {

using namespace cpu;

/// The pixels of each window, worked out once for all planes.
class WindowTable {
 public:
  explicit WindowTable(const Geometry& g) : g_(g), starts_{0} {
    for (Index position = 0; position < g.output.area(); ++position) {
      for (Index tap = 0; tap < g.windows.taps(); ++tap) {
        if (g.pixel(position, tap) != Windows::outside) pixels_.push_back(g.pixel(position, tap));
      }
      starts_.push_back(pixels_.size());
    }
  }

  /// Calls `visit(element of the output, start of its plane, its pixels)`.
  template <class Visit>
  void for_each(Visit visit) const {
    for (Index plane = 0, i = 0; plane < g_.planes(); ++plane) {
      for (std::size_t w = 0; w + 1 < starts_.size(); ++w)
        visit(i++, plane * g_.images.size.area(),
              std::span(pixels_).subspan(starts_[w], starts_[w + 1] - starts_[w]));
    }
  }

  const Geometry& geometry() const { return g_; }

 private:
  Geometry g_;
  std::vector<Index> pixels_;
  std::vector<std::size_t> starts_;
};

template <class A>
class MaxPool final : public Kernel {
 public:
  explicit MaxPool(const Node& node) : windows_(Geometry(node)) {}

  Contract contract() const override {
    const Geometry& g = windows_.geometry();
    return {{{"winners", g.planes() * g.output.area(), DType::i64, Buffer::Use::saved}}};
  }

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[0]);
    Out<A> output(call.results[0]);
    windows_.for_each([&](Index i, Index plane, std::span<const Index> pixels) {
      Index winner = plane + pixels.front();
      for (const Index pixel : pixels) {
        if (data[plane + pixel] > data[winner] || std::isnan(data[plane + pixel]))
          winner = plane + pixel;
      }
      output[i] = data[winner];
      call.buffers[0].as<Index>()[i] = winner;
    });
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    Out<A> data_grad(call.input_grads[0]);
    for (Index i = 0; i < call.buffers[0].size; ++i)
      data_grad[call.buffers[0].as<Index>()[i]] += incoming[i];
  }

 private:
  WindowTable windows_;
};

template <class A>
class AvgPool final : public Kernel {
 public:
  explicit AvgPool(const Node& node) : windows_(Geometry(node)) {}

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[0]);
    Out<A> output(call.results[0]);
    windows_.for_each([&](Index i, Index plane, std::span<const Index> pixels) {
      A sum = 0;
      for (const Index pixel : pixels) sum += data[plane + pixel];
      output[i] = sum / divisor(i);
    });
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    Out<A> data_grad(call.input_grads[0]);
    windows_.for_each([&](Index i, Index plane, std::span<const Index> pixels) {
      const A share = incoming[i] / divisor(i);
      for (const Index pixel : pixels) data_grad[plane + pixel] += share;
    });
  }

 private:
  A divisor(Index i) const {
    return static_cast<A>(windows_.geometry().divisor(i % windows_.geometry().output.area()));
  }

  WindowTable windows_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<MaxPool>("max_pool2d");
  kernels.add<AvgPool>("avg_pool2d");
}

}  // namespace consistency::ops::pool
