#include "cuda/kernels/kernels.cuh"
#include "ops/layout/op.hpp"

namespace consistency::ops::layout {
namespace {

using namespace gpu;

template <class A>
__global__ void strided_copy(Strided in_source, Strided in_target, In<A> source, Out<A> target) {
  for (const Index i : grid_stride(in_source.count()))
    target.store(in_target(i), source[in_source(i)]);
}

template <class A>
class Rearrange final : public Kernel {
 public:
  explicit Rearrange(const Node& node)
      : pieces_(pieces_of(node)), skips_elements_(node.op->name == "slice") {}

  Contract contract() const override {
    return {.zeroed = skips_elements_ ? Names{"data.grad"} : Names{}};
  }

  void forward(const Call& call) const override {
    for (std::size_t input = 0; input < pieces_.size(); ++input) {
      const Piece& piece = pieces_[input];
      launch_threads<strided_copy<A>>(piece.size(), piece.in_input, piece.in_output,
                                      In<A>(call.inputs[input]), Out<A>(call.results[0]));
    }
  }

  void backward(const Call& call) const override {
    for (std::size_t input = 0; input < pieces_.size(); ++input) {
      const Piece& piece = pieces_[input];
      if (!call.input_grads[input]) continue;
      launch_threads<strided_copy<A>>(piece.size(), piece.in_output, piece.in_input,
                                      In<A>(call.result_grads[0]), Out<A>(call.input_grads[input]));
    }
  }

 private:
  std::vector<Piece> pieces_;
  bool skips_elements_;
};

}  // namespace

void add_to(Kernels& kernels) {
  for (const char* op : {"flatten", "reshape", "transpose", "slice", "concat"})
    kernels.add<Rearrange>(op);
}

}  // namespace consistency::ops::layout
