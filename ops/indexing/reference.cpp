#include "ops/common/formulas.hpp"
#include "ops/indexing/op.hpp"

namespace consistency::ops::indexing {
namespace {

using namespace reference;

template <class N>
struct Table {
  NodeArgs<N>& args;
  const Picks picks = picks_of(args.node);

  Index place(Index pick) const {
    return picks.place(pick, args.inputs[picks.index_port].whole(picks.index_of(pick)));
  }

  /// Fills `target` with `start`, if there is one, plus each pick's `term`.
  void accumulate(const Writer<N>& target, const Reader<N>& start,
                  const std::function<N(Index)>& term) {
    // Sorted, so that each band of a large table finds its picks at once.
    std::vector<std::pair<Index, Index>> by_place;
    for (Index pick = 0; pick < picks.count(); ++pick) by_place.emplace_back(place(pick), pick);
    std::ranges::sort(by_place);
    args.scatter(target, 1, picks.table_size, [&](Index /*plane*/, Scatter<N>& band) {
      for (Index i = band.first; start && band.covers(i); ++i) band.add(i, start[i]);
      auto next = std::ranges::lower_bound(by_place, std::pair(band.first, Index{0}));
      for (; next != by_place.end() && band.covers(next->first); ++next)
        band.add(next->first, term(next->second));
    });
  }
};

template <class N>
struct Gather {
  NodeArgs<N>& args;
  Table<N> table{args};

  void forward() {
    args.fill(args.results[0], table.picks.count(),
              [&](Index pick) { return args.inputs[table.picks.table_port][table.place(pick)]; });
  }

  void backward() {
    table.accumulate(args.input_grads[table.picks.table_port], {},
                     [&](Index pick) { return args.result_grads[0][pick]; });
  }
};

template <class N>
struct ScatterAdd {
  NodeArgs<N>& args;
  Table<N> table{args};
  const Picks& picks = table.picks;

  void forward() {
    table.accumulate(args.results[0], args.inputs[port::data],
                     [&](Index pick) { return args.inputs[port::src][picks.in_src(pick)]; });
  }

  void backward() {
    const Reader<N>& incoming = args.result_grads[0];
    args.fill(args.input_grads[port::data], picks.table_size, [&](Index i) { return incoming[i]; });
    if (const Writer<N>& src_grad = args.input_grads[port::src]) {
      set_through(args, src_grad, element_count(args.node.shape(port::src)), picks.in_src,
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
