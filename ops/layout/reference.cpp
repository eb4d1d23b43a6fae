#include "ops/common/formulas.hpp"
#include "ops/layout/op.hpp"

namespace consistency::ops::layout {
namespace {

using namespace reference;

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const std::vector<Piece> pieces = pieces_of(args.node);

  void forward() {
    for (std::size_t input = 0; input < pieces.size(); ++input) {
      const Piece& piece = pieces[input];
      args.fill(args.results[0], piece.size(), std::cref(piece.in_output),
                [&](Index i) { return args.inputs[input][piece.in_input(i)]; });
    }
  }

  void backward() {
    for (std::size_t input = 0; input < pieces.size(); ++input) {
      const Piece& piece = pieces[input];
      if (!args.input_grads[input]) continue;
      set_through(args, args.input_grads[input],
                  element_count(args.node.shape(static_cast<int>(input))), piece.in_input,
                  [&](Index i) { return args.result_grads[0][piece.in_output(i)]; });
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  for (const char* op : {"flatten", "reshape", "transpose", "slice", "concat"})
    definitions.add<Reference>(op);
}

}  // namespace consistency::ops::layout
