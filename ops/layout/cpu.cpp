#include "ops/common/cpu.hpp"

#include "ops/layout/op.hpp"

namespace consistency::ops::layout {
namespace {

using namespace cpu;

template <class A>
class Rearrange final : public Kernel {
 public:
  explicit Rearrange(const Node& node) : pieces_(pieces_of(node)) {}

  void forward(const Call& call) const override {
    Out<A> output(call.results[0]);
    for (std::size_t input = 0; input < pieces_.size(); ++input) {
      const Piece& piece = pieces_[input];
      const In<A> data(call.inputs[input]);
      for (Index i = 0; i < piece.size(); ++i) output[piece.in_output(i)] = data[piece.in_input(i)];
    }
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    for (std::size_t input = 0; input < pieces_.size(); ++input) {
      const Piece& piece = pieces_[input];
      Out<A> grad(call.input_grads[input]);
      for (Index i = 0; grad && i < piece.size(); ++i)
        grad[piece.in_input(i)] += incoming[piece.in_output(i)];
    }
  }

 private:
  std::vector<Piece> pieces_;
};

}  // namespace

void add_to(Kernels& kernels) {
  for (const char* op : {"flatten", "reshape", "transpose", "slice", "concat"})
    kernels.add<Rearrange>(op);
}

}  // namespace consistency::ops::layout
