#include "ops/common/formulas.hpp"
#include "ops/layout/op.hpp"

namespace consistency::ops::layout {
namespace {

using namespace reference;

template <class N>
struct Reference {
  Scope<N>& scope;
  const std::vector<Piece> pieces = pieces_of(scope.node);

  void forward() {
    for (std::size_t input = 0; input < pieces.size(); ++input) {
      const Piece& piece = pieces[input];
      scope.elements(piece.size(), [&](Index i) {
        scope.results[0].set(piece.in_output(i), scope.inputs[input][piece.in_input(i)]);
      });
    }
  }

  void backward() {
    for (std::size_t input = 0; input < pieces.size(); ++input) {
      const Piece& piece = pieces[input];
      if (!scope.input_grads[input]) continue;
      set_through(scope, scope.input_grads[input], element_count(*scope.node.input_shapes[input]),
                  piece.in_input,
                  [&](Index i) { return scope.result_grads[0][piece.in_output(i)]; });
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  for (const char* op : {"flatten", "reshape", "transpose", "slice", "concat"})
    definitions.add<Reference>(op);
}

}  // namespace consistency::ops::layout
