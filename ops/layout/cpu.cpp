#include "ops/common/cpu.hpp"

namespace consistency::ops::layout {
namespace {

using namespace cpu;

template <class A>
class SameOrder final : public Kernel {
 public:
  explicit SameOrder(const Node& /*node*/) {}

  void forward(const Call& call) const override { convert(call.inputs[0], call.results[0]); }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    Out<A> data_grad(call.input_grads[0]);
    for (Index i = 0; i < call.inputs[0].size; ++i) data_grad[i] += incoming[i];
  }
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<SameOrder>("flatten"); }

}  // namespace consistency::ops::layout
