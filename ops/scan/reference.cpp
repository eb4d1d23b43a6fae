#include "libconsistency/reference/definitions.hpp"
#include "ops/common/axes.hpp"

namespace consistency::ops::scan {
namespace {

using namespace reference;

template <class N>
struct Reference {
  Scope<N>& scope;
  const Lines lines{scope.node.shape(0), axis_of(scope.node, "dim")};

  void forward() { scan(scope.inputs[0], scope.results[0], false); }
  void backward() { scan(scope.result_grads[0], scope.input_grads[0], true); }

  void scan(const Reader<N>& from, const Writer<N>& to, bool reversed) {
    scope.slices(lines.count(), [&](Index line) {
      Sum<N> sum;
      PartialSums so_far;
      for (Index k = 0; k < lines.length; ++k) {
        const Index i = lines.at(line, reversed ? lines.length - 1 - k : k);
        sum += from[i];
        to.set(i, sum.total(&so_far));
      }
    });
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("cumsum"); }

}  // namespace consistency::ops::scan
