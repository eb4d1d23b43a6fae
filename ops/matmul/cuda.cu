#include "cuda/kernels/kernels.cuh"
#include "ops/matmul/op.hpp"

namespace consistency::ops::matmul {
namespace {

using namespace gpu;

bool is_shared(const Factor& factor) { return factor.batches.uses.terms() != 1; }

/// The strides of the matrices from `batch` on. Valid only if they are evenly spaced.
Strides layout_of(const Factor& factor, Index batch) {
  return {factor.row_stride(), factor.column_stride(), is_shared(factor) ? 0 : factor.size(),
          factor.start(batch)};
}

template <class A>
class Matmul final : public Kernel {
 public:
  explicit Matmul(const Node& node) : g_(geometry_of(node)) {}

  /// A matrix that several batches use gathers its gradient in a buffer.
  Contract contract() const override {
    const auto sums = [](std::string name, const Factor& factor) {
      return Buffer{std::move(name),
                    is_shared(factor) ? factor.batches.uses.results() * factor.size() : 0,
                    dtype_of<A>, Buffer::Use::backward, true};
    };
    return {{sums("a sums", g_.a), sums("b sums", g_.b)}};
  }

  void forward(const Call& call) const override {
    for (Index batch = 0; batch < g_.batches(); batch += run_length()) {
      gemm<A>({g_.rows(), g_.columns(), g_.depth(), run_length()},
              {In<A>(call.inputs[port::a]), layout_of(g_.a, batch)},
              {In<A>(call.inputs[port::b]), layout_of(g_.b, batch)},
              {Out<A>(call.results[0]), output_layout(batch)});
    }
  }

  void backward(const Call& call) const override {
    const auto incoming = [&](Index batch) {
      return Matrices<In<A>>{In<A>(call.result_grads[0]), output_layout(batch)};
    };
    const auto transposed = [&](int input, const Factor& factor) {
      return [&call, input, &factor](Index batch) {
        return Matrices<In<A>>{In<A>(call.inputs[input]), layout_of(factor, batch).transposed()};
      };
    };
    gradient(call, port::a, g_.a, g_.columns(), incoming, transposed(port::b, g_.b));
    gradient(call, port::b, g_.b, g_.rows(), transposed(port::a, g_.a), incoming);
  }

 private:
  /// One launch takes all the batches, unless a factor is shared along only some axes.
  Index run_length() const {
    const auto is_even = [](const Factor& factor) {
      return !is_shared(factor) || factor.batches.uses.results() == 1;
    };
    return is_even(g_.a) && is_even(g_.b) ? g_.batches() : 1;
  }

  Strides output_layout(Index batch) const {
    return {g_.columns(), 1, g_.output_start(1), g_.output_start(batch)};
  }

  template <class Left, class Right>
  void gradient(const Call& call, int input, const Factor& factor, Index depth, Left left,
                Right right) const {
    const Gradient& grad = call.input_grads[input];
    if (!grad) return;
    const View& sums = call.buffers[input];
    const Index run = is_shared(factor) ? 1 : run_length();
    for (Index batch = 0; batch < g_.batches(); batch += run) {
      const Strides layout = layout_of(factor, batch);
      gemm<A>({factor.rows, factor.columns, depth, run}, left(batch), right(batch),
              {is_shared(factor) ? Out<A>(Gradient{sums, GradReq::add}) : Out<A>(grad), layout});
    }
    if (is_shared(factor)) commit<A>(sums, grad);
  }

  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Matmul>("matmul"); }

}  // namespace consistency::ops::matmul
