#include "libconsistency/eval/definitions.hpp"
#include "ops/ordering/ranking.hpp"

namespace consistency::ops::ordering {
namespace {

using namespace reference;

/// One line, and what a correct kernel may pick from it. Where the kernel shows its picks they are
/// followed if they are right, and otherwise the usual ones are required.
template <class N>
class Line {
 public:
  Line(const NodeArgs<N>& args, const Picking& picking, Index line)
      : args_(args), picking_(picking), line_(line), numbers_(read()), ranking_(ends(), picking) {
    is_unsure_ = is_screen<N> && std::ranges::any_of(numbers_, [](const N& number) {
                   return std::isinf(number.reach().second);
                 });
    for (Index rank = 0; args.shown_indices != nullptr && rank < picking.count; ++rank)
      picks_.push_back(static_cast<Index>(
          std::clamp(args.shown_indices->at(picking.at(line, rank)), -1.0, 0x1p53)));
    if (args.shown_indices != nullptr && ranking_.allows(picks_)) return;
    picks_.clear();
    for (Index rank = 0; rank < picking.count; ++rank) picks_.push_back(ranking_.usual(rank));
  }

  /// The screen does not know where an element that it is unsure of belongs, and so what to allow.
  N if_sure(const N& number) const {
    if constexpr (is_screen<N>) return is_unsure_ ? number.undecidable(1) : number;
    return number;
  }

  N value(Index rank) const {
    N number = numbers_[picks_[rank]];
    if (!is_open()) return number;
    for (const auto [one, other] = ranking_.enclosing(rank); const Index element : {one, other}) {
      if (element != picks_[rank]) number = or_else(number, numbers_[element], element);
    }
    return number;
  }

  std::vector<N> indices() const {
    struct Rivals {
      Index count = 0, first = 0, last = 0;
    };
    std::vector<Rivals> by_rank(picking_.count);
    for (Index element = 0; is_open() && element < picking_.lines.length; ++element) {
      const auto [first, last] = ranking_.ranks_of(element);
      for (Index rank = first; rank <= std::min(last, picking_.count - 1); ++rank) {
        Rivals& rivals = by_rank[rank];
        if (element != picks_[rank])
          rivals = {rivals.count + 1, rivals.count == 0 ? element : rivals.first, element};
      }
    }
    std::vector<N> all;
    for (Index rank = 0; rank < picking_.count; ++rank) {
      const auto [count, first, last] = by_rank[rank];
      N& index = all.emplace_back(args_.exactly(picks_[rank]));
      if (count > 0) index = or_else(index, args_.exactly(first), first, count == 1);
      if (count > 1) index = or_else(index, args_.exactly(last), last);
    }
    return all;
  }

  /// Each element gets the incoming gradient of its rank.
  std::vector<N> gradients() const {
    const auto of_rank = [&](Index rank) {
      return rank < picking_.count ? args_.result_grads[0][picking_.at(line_, rank)] : args_.zero;
    };
    std::vector<N> all(numbers_.size(), args_.zero);
    for (Index rank = 0; rank < picking_.count; ++rank) all[picks_[rank]] = of_rank(rank);
    for (Index element = 0; is_open() && element < picking_.lines.length; ++element) {
      const auto [first, unclipped] = ranking_.ranks_of(element);
      const Index last = std::min(unclipped, picking_.count);
      for (Index rank = first; first < last && rank <= last; ++rank)
        all[element] = or_else(all[element], of_rank(rank), element);
    }
    return all;
  }

 private:
  bool is_open() const { return N::tracks_error && args_.shown_indices == nullptr; }

  N or_else(const N& usual, const N& other, Index rival, bool is_only_rival = false) const {
    if constexpr (N::tracks_error) {
      const BranchSite site{"this element", "a tie", 0, picking_.lines.at(line_, rival)};
      const AmbiguityId ambiguity = numbers_[rival].ambiguity_at(numbers_[rival].value(), site);
      return is_only_rival ? N::either(usual, other, ambiguity)
                           : N::between(usual, other, ambiguity);
    }
    return usual;
  }

  std::vector<N> read() const {
    std::vector<N> numbers;
    for (Index k = 0; k < picking_.lines.length; ++k)
      numbers.push_back(args_.inputs[0][picking_.lines.at(line_, k)]);
    return numbers;
  }
  std::vector<Ranking::Element> ends() const {
    std::vector<Ranking::Element> all;
    for (const N& number : numbers_) {
      const auto [low, high] = number.reach();
      all.push_back({number.value(), low, high});
    }
    return all;
  }

  const NodeArgs<N>& args_;
  const Picking& picking_;
  Index line_;
  std::vector<N> numbers_;
  Ranking ranking_;
  std::vector<Index> picks_;
  bool is_unsure_;
};

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Picking picking{args.node};
  const Lines& lines = picking.lines;

  void forward() {
    const auto is_wanted = [&](Index line) {
      return std::ranges::any_of(args.results, [&](const Writer<N>& result) {
        return result.wants_any(picking.at(line, 0), picking.count, lines.inner);
      });
    };
    args.slices(lines.count(), is_wanted, [&](Index number) {
      const Line<N> line(args, picking, number);
      for (Index rank = 0; const N& index : line.indices()) {
        if (picking.gives_values)
          args.results.front().set(picking.at(number, rank), line.if_sure(line.value(rank)));
        args.results.back().set(picking.at(number, rank++), line.if_sure(index));
      }
    });
  }

  void backward() {
    const Writer<N>& target = args.input_grads[0];
    const auto is_wanted = [&](Index line) {
      return target.wants_any(lines.at(line, 0), lines.length, lines.inner);
    };
    args.slices(lines.count(), is_wanted, [&](Index number) {
      const Line<N> line(args, picking, number);
      for (Index k = 0; const N& gradient : line.gradients())
        target.set(lines.at(number, k++), line.if_sure(gradient));
    });
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  for (const char* op : {"sort", "topk", "argmax", "argmin"}) definitions.add<Reference>(op);
}

}  // namespace consistency::ops::ordering
