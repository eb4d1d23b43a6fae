#include "ops/common/cpu.hpp"

#include "ops/common/gemm.hpp"
#include "ops/linear/op.hpp"

namespace consistency::ops::linear {
namespace {

using namespace cpu;

template <class A>
class Linear final : public Kernel {
 public:
  explicit Linear(const Node& node) : g_(node) {}

  Contract contract() const override { return {.unread_backward = {"output"}}; }

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    const In<A> weight(call.inputs[port::weight]);
    const In<A> bias(call.inputs[port::bias]);
    Out<A> output(call.results[0]);
    for (Index row = 0; bias && row < g_.rows; ++row) {
      std::copy_n(bias.data(), g_.out, output.data() + row * g_.out);
    }
    gemm<A>(g_.rows, g_.out, g_.in, {data.data(), g_.in}, {weight.data(), 1, g_.in},
            {output.data(), g_.out});
  }

  void backward(const Call& call) const override {
    const In<A> output_grad(call.result_grads[0]);
    const Matrix<const A> incoming{output_grad.data(), g_.out};
    if (Out<A> data_grad{call.input_grads[port::data]}) {
      const In<A> weight(call.inputs[port::weight]);
      gemm<A>(g_.rows, g_.in, g_.out, incoming, {weight.data(), g_.in}, {data_grad.data(), g_.in});
    }
    if (Out<A> weight_grad{call.input_grads[port::weight]}) {
      const In<A> data(call.inputs[port::data]);
      gemm<A>(g_.out, g_.in, g_.rows, incoming.transposed(), {data.data(), g_.in},
              {weight_grad.data(), g_.in});
    }
    if (Out<A> bias_grad{call.input_grads[port::bias]}) {
      for (Index row = 0; row < g_.rows; ++row) {
        for (Index o = 0; o < g_.out; ++o) bias_grad[o] += output_grad[row * g_.out + o];
      }
    }
  }

 private:
  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Linear>("linear"); }

}  // namespace consistency::ops::linear
