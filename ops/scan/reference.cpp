#include "libconsistency/eval/definitions.hpp"
#include "ops/common/axes.hpp"

namespace consistency::ops::scan {
namespace {

using namespace reference;

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Lines lines{args.node.shape(0), axis_of(args.node, "dim")};

  void forward() { scan(args.inputs[0], args.results[0], false); }
  void backward() { scan(args.result_grads[0], args.input_grads[0], true); }

  void scan(const Reader<N>& from, const Writer<N>& to, bool reversed) {
    const auto is_wanted = [&](Index line) {
      return to.wants_any(lines.at(line, 0), lines.length, lines.inner);
    };
    args.slices(lines.count(), is_wanted, [&](Index line) {
      Sum<N> sum = args.sum();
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
