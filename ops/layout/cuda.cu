#include "cuda/kernels/kernels.cuh"

namespace consistency::ops::layout {
namespace {

using namespace gpu;

template <class A>
class SameOrder final : public Kernel {
 public:
  explicit SameOrder(const Node& node) : size_(element_count(node.shape(0))) {}

  void forward(const Call& call) const override {
    copy(size_, In<A>(call.inputs[0]), Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    copy(size_, In<A>(call.result_grads[0]), Out<A>(call.input_grads[0]));
  }

 private:
  Index size_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<SameOrder>("flatten"); }

}  // namespace consistency::ops::layout
