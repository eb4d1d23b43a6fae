#include "libconsistency/reference/definitions.hpp"

namespace consistency::ops::layout {
namespace {

using namespace reference;

template <class N>
struct SameOrder {
  Scope<N>& scope;

  void forward() { copy(scope.inputs[0], scope.results[0]); }
  void backward() { copy(scope.result_grads[0], scope.input_grads[0]); }

  void copy(const Reader<N>& from, const Writer<N>& to) {
    scope.elements(element_count(scope.node.shape(0)), [&](Index i) { to.set(i, from[i]); });
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<SameOrder>("flatten"); }

}  // namespace consistency::ops::layout
