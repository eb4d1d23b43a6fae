#include "cuda/kernels/kernels.cuh"
#include "ops/linear/op.hpp"

namespace consistency::ops::linear {
namespace {

using namespace gpu;

template <class A>
class Linear final : public Kernel {
 public:
  explicit Linear(const Node& node) : g_(node), of_inputs_{g_.in, 1}, of_outputs_{g_.out, 1} {}

  void forward(const Call& call) const override {
    gemm<A>({g_.rows, g_.out, g_.in}, {In<A>(call.inputs[port::data]), of_inputs_},
            {In<A>(call.inputs[port::weight]), of_inputs_.transposed()},
            {Out<A>(call.results[0]), of_outputs_}, {In<A>(call.inputs[port::bias]), {0, 1}});
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    if (const Gradient& data_grad = call.input_grads[port::data]) {
      gemm<A>({g_.rows, g_.in, g_.out}, {incoming, of_outputs_},
              {In<A>(call.inputs[port::weight]), of_inputs_}, {Out<A>(data_grad), of_inputs_});
    }
    if (const Gradient& weight_grad = call.input_grads[port::weight]) {
      gemm<A>({g_.out, g_.in, g_.rows}, {incoming, of_outputs_.transposed()},
              {In<A>(call.inputs[port::data]), of_inputs_}, {Out<A>(weight_grad), of_inputs_});
    }
    if (const Gradient& bias_grad = call.input_grads[port::bias]) {
      channel_sums(g_.rows, g_.out, 1, incoming, Out<A>(bias_grad));
    }
  }

 private:
  Geometry g_;
  Strides of_inputs_;   ///< For rows of input features.
  Strides of_outputs_;  ///< For rows of output features.
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Linear>("linear"); }

}  // namespace consistency::ops::linear
