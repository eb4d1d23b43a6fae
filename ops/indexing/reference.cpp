#include "libconsistency/eval/possible_values.hpp"
#include "ops/common/formulas.hpp"
#include "ops/indexing/op.hpp"

namespace consistency::ops::indexing {
namespace {

using namespace reference;

/// The picks that may land on each element of a table.
class Landings {
 public:
  /// Element and pick.
  using Landing = std::pair<Index, Index>;

  explicit Landings(std::vector<Landing> all) : sorted_(std::move(all)) {
    std::ranges::sort(sorted_);
  }
  static Landings of(const Strided& view) {
    std::vector<Landing> all;
    for (Index pick = 0; pick < view.count(); ++pick) all.emplace_back(view(pick), pick);
    return Landings(std::move(all));
  }

  std::span<const Landing> on(Index element) const {
    return {std::ranges::lower_bound(sorted_, element, {}, &Landing::first),
            std::ranges::upper_bound(sorted_, element, {}, &Landing::first)};
  }

 private:
  std::vector<Landing> sorted_;
};

/// Fills `target` with `start`, if there is one, plus `term(element, pick)` for each landing.
template <class N>
void accumulate(NodeArgs<N>& args, const Writer<N>& target, Index size, const Landings& landings,
                const Reader<N>& start,
                const std::type_identity_t<std::function<N(Index, Index)>>& term) {
  args.scatter(target, 1, size, [&](Index /*plane*/, Scatter<N>& band) {
    for (Index i = band.first; band.covers(i); ++i) {
      if (start) band.add(i, start[i]);
      for (const auto& [element, pick] : landings.on(i)) band.add(i, term(i, pick));
    }
  });
}

template <class N>
struct Table {
  NodeArgs<N>& args;
  const Picks picks = picks_of(args.node);
  const Index last_index = index_range(args.node) - 1;

  PossibleValues<N> index(Index pick) const {
    return {args.inputs[picks.index_port], picks.index_of(pick), 0, last_index};
  }

  N read(const Reader<N>& table, Index pick) const {
    return index(pick).select([&](Index value) { return table[picks.place(pick, value)]; });
  }

  Landings landings() const {
    std::vector<Landings::Landing> all;
    for (Index pick = 0; pick < picks.count(); ++pick)
      index(pick).for_each([&](Index value) { all.emplace_back(picks.place(pick, value), pick); });
    return Landings(std::move(all));
  }

  /// `landed` if the pick lands on the element, and otherwise `missed`.
  N if_lands(Index element, Index pick, const N& landed, const N& missed) const {
    const PossibleValues<N> possible = index(pick);
    if (possible.is_certain()) return landed;
    return picks.place(pick, possible.taken()) == element ? possible.or_else(landed, missed)
                                                          : possible.or_else(missed, landed);
  }

  void add_up(const Writer<N>& target, const Reader<N>& start, const Terms<N>& term) {
    if (!target.wants_some()) return;
    accumulate(args, target, picks.table_size, landings(), start, [&](Index element, Index pick) {
      return if_lands(element, pick, term(pick), args.zero);
    });
  }

  N src(Index pick) const { return args.inputs[port::src][picks.in_src(pick)]; }
  void give_src_gradient() {
    if (const Writer<N>& src_grad = args.input_grads[port::src]) {
      set_through(args, src_grad, element_count(args.node.shape(port::src)), picks.in_src,
                  [&](Index pick) { return read(args.result_grads[0], pick); });
    }
  }
};

template <class N>
struct Gather {
  NodeArgs<N>& args;
  Table<N> table{args};

  void forward() {
    args.fill(args.results[0], table.picks.count(),
              [&](Index pick) { return table.read(args.inputs[table.picks.table_port], pick); });
  }

  void backward() {
    table.add_up(args.input_grads[table.picks.table_port], {},
                 [&](Index pick) { return args.result_grads[0][pick]; });
  }
};

template <class N>
struct ScatterAdd {
  NodeArgs<N>& args;
  Table<N> table{args};

  void forward() {
    table.add_up(args.results[0], args.inputs[port::data],
                 [&](Index pick) { return table.src(pick); });
  }

  void backward() {
    args.fill(args.input_grads[port::data], table.picks.table_size,
              [&](Index i) { return args.result_grads[0][i]; });
    table.give_src_gradient();
  }
};

template <class N>
struct Overwrite {
  NodeArgs<N>& args;
  Table<N> table{args};
  const Landings landings = table.landings();

  /// The last pick stays, as in a loop, but a parallel kernel may keep any.
  N overwritten(Index element, N number, const Terms<N>& written) const {
    bool is_taken = false;
    for (const auto& [place, pick] : landings.on(element)) {
      N next = table.if_lands(element, pick, written(pick), number);
      if constexpr (N::tracks_error) {
        if (is_taken)
          next =
              N::between(next, number,
                         next.ambiguity_at(next.value(), {"this write", "another", port::index}));
      }
      number = next;
      is_taken = true;
    }
    return number;
  }

  void forward() {
    args.fill(args.results[0], table.picks.table_size, [&](Index i) {
      return overwritten(i, args.inputs[port::data][i],
                         [&](Index pick) { return table.src(pick); });
    });
  }

  void backward() {
    args.fill(args.input_grads[port::data], table.picks.table_size, [&](Index i) {
      return overwritten(i, args.result_grads[0][i], [&](Index /*pick*/) { return args.zero; });
    });
    table.give_src_gradient();
  }
};

template <class N>
struct StridedCopy {
  NodeArgs<N>& args;
  const Strided view = view_of(args.node);

  void forward() {
    args.fill(args.results[0], view.count(), [&](Index i) { return args.inputs[0][view(i)]; });
  }

  void backward() {
    accumulate(args, args.input_grads[0], element_count(args.node.shape(0)), Landings::of(view), {},
               [&](Index /*element*/, Index i) { return args.result_grads[0][i]; });
  }
};

template <class N>
struct StridedOverwrite {
  NodeArgs<N>& args;
  const Strided view = view_of(args.node);
  /// For each element of the data, that of the view which lies on it, or -1.
  const std::vector<Index> in_view = [this] {
    std::vector<Index> places(element_count(args.node.shape(0)), -1);
    for (Index i = 0; i < view.count(); ++i) places[view(i)] = i;
    return places;
  }();

  void forward() {
    args.fill(args.results[0], std::ssize(in_view), [&](Index i) {
      return in_view[i] < 0 ? args.inputs[0][i] : args.inputs[1][in_view[i]];
    });
  }

  void backward() {
    const Reader<N>& incoming = args.result_grads[0];
    args.fill(args.input_grads[0], std::ssize(in_view),
              [&](Index i) { return in_view[i] < 0 ? incoming[i] : args.zero; });
    args.fill(args.input_grads[1], view.count(),
              [&](Index i) { return in_view[view(i)] == i ? incoming[view(i)] : args.zero; });
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<Gather>("embedding");
  definitions.add<Gather>("gather");
  definitions.add<ScatterAdd>("scatter_add");
  definitions.add<Overwrite>("scatter");
  definitions.add<StridedCopy>("as_strided");
  definitions.add<StridedOverwrite>("as_strided_scatter");
}

}  // namespace consistency::ops::indexing
