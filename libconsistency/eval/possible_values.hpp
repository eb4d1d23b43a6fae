#pragma once

#include "libconsistency/eval/node_args.hpp"

namespace consistency::reference {

/// The values that one element of an integer or boolean tensor may have in a correct kernel. There
/// are several where a node computed it from a comparison, or an order, that rounding could tip.
template <class N>
class PossibleValues {
 public:
  static constexpr Index farthest = Index{1} << 53;

  /// The others are kept within `least` and `most`.
  PossibleValues(const Reader<N>& reader, Index i, Index least = -farthest, Index most = farthest) {
    if (reader.given != nullptr) {
      taken_ = lowest_ = highest_ = reader.whole(i);
      return;
    }
    const N number = reader[i];
    const auto within = [&](auto value) {
      return !(value > least) ? least : value < most ? static_cast<Index>(std::rint(value)) : most;
    };
    taken_ = lowest_ = highest_ = within(number.value());
    if constexpr (N::tracks_error) {
      if (number.is_exact()) return;
      const auto [low, high] = number.reach();
      lowest_ = within(low);
      highest_ = within(high);
      ambiguity_ = 1;
      if constexpr (!is_screen<N>) {
        const Alternatives<double> alternatives = number.estimate().alternatives;
        ambiguity_ = alternatives
                         ? alternatives.ambiguity
                         : number.ambiguity_at(number.value(), {"the integer", "the next"});
        const auto width = static_cast<double>(highest_ - lowest_);
        if (alternatives.gap && width == alternatives.high - alternatives.low)
          step_ = highest_ - lowest_;
      }
    }
  }

  Index taken() const { return taken_; }
  bool is_certain() const { return lowest_ == highest_; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (Index value = lowest_; value <= highest_; value += step_) visit(value);
  }

  /// `branch(value)` for the value taken, allowing for the others.
  template <class Branch>
  N select(Branch branch) const {
    N merged = branch(taken_);
    if constexpr (N::tracks_error) {
      constexpr Index most_followed = 256;
      if ((highest_ - lowest_) / step_ > most_followed) return merged.undecidable(ambiguity_);
      for_each([&](Index value) {
        if (value != taken_) merged = or_else(merged, branch(value));
      });
    }
    return merged;
  }

  /// The same for a branch that only rises or only falls, however many values there are.
  template <class Branch>
  N select_by_ends(Branch branch) const {
    if (lowest_ + step_ >= highest_) return select(branch);
    return or_else(or_else(branch(taken_), branch(lowest_)), branch(highest_));
  }

  /// `usual`, or `other` should this have another of its values.
  N or_else(const N& usual, const N& other) const {
    if constexpr (N::tracks_error) {
      return lowest_ + step_ == highest_ ? N::either(usual, other, ambiguity_)
                                         : N::between(usual, other, ambiguity_);
    }
    return usual;
  }

 private:
  Index taken_, lowest_, highest_;
  Index step_ = 1;
  AmbiguityId ambiguity_ = 0;
};

}  // namespace consistency::reference
