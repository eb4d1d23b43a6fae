#include "ops/common/formulas.hpp"
#include "ops/indexing/op.hpp"

namespace consistency::ops::indexing {
namespace {

using namespace reference;

template <class N>
struct Table {
  Scope<N>& scope;
  const Picks picks = picks_of(scope.node);

  Index place(Index pick) const {
    return picks.place(pick, scope.inputs[picks.index_port].whole(picks.index_of(pick)));
  }

  /// Fills `target` with `start`, if there is one, plus each pick's `term`.
  void accumulate(const Writer<N>& target, const Reader<N>& start,
                  const std::function<N(Index)>& term) {
    // Sorted, so that each band of a large table finds its picks at once.
    std::vector<std::pair<Index, Index>> by_place;
    for (Index pick = 0; pick < picks.count(); ++pick) by_place.emplace_back(place(pick), pick);
    std::ranges::sort(by_place);
    scope.scatter(target, 1, picks.table_size, [&](Index /*plane*/, Scatter<N>& band) {
      for (Index i = band.first; start && band.covers(i); ++i) band.add(i, start[i]);
      auto next = std::ranges::lower_bound(by_place, std::pair(band.first, Index{0}));
      for (; next != by_place.end() && band.covers(next->first); ++next)
        band.add(next->first, term(next->second));
    });
  }
};

template <class N>
struct Gather {
  Scope<N>& scope;
  Table<N> table{scope};

  void forward() {
    scope.elements(table.picks.count(), [&](Index pick) {
      scope.results[0].set(pick, scope.inputs[table.picks.table_port][table.place(pick)]);
    });
  }

  void backward() {
    table.accumulate(scope.input_grads[table.picks.table_port], {},
                     [&](Index pick) { return scope.result_grads[0][pick]; });
  }
};

template <class N>
struct ScatterAdd {
  Scope<N>& scope;
  Table<N> table{scope};
  const Picks& picks = table.picks;

  void forward() {
    table.accumulate(scope.results[0], scope.inputs[port::data],
                     [&](Index pick) { return scope.inputs[port::src][picks.in_src(pick)]; });
  }

  void backward() {
    const Reader<N>& incoming = scope.result_grads[0];
    if (const Writer<N>& data_grad = scope.input_grads[port::data]) {
      scope.elements(picks.table_size, [&](Index i) { data_grad.set(i, incoming[i]); });
    }
    if (const Writer<N>& src_grad = scope.input_grads[port::src]) {
      set_through(scope, src_grad, element_count(scope.node.shape(port::src)), picks.in_src,
                  [&](Index pick) { return incoming[table.place(pick)]; });
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<Gather>("embedding");
  definitions.add<Gather>("gather");
  definitions.add<ScatterAdd>("scatter_add");
}

}  // namespace consistency::ops::indexing
