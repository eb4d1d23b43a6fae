#pragma once

#include <boost/container/small_vector.hpp>

#include "libconsistency/eval/node_args.hpp"

namespace consistency::reference {

/// A maximum in a reference. It is given the elements one by one, and keeps each that a correct
/// kernel could find to be the largest. NaN beats every number.
template <class N>
class MaxCandidates {  // NOLINT(bugprone-exception-escape): Boost's small_vector moves without
                       // throwing
 public:
  struct Candidate {
    InputElement where;
    N number;
  };

  void add(InputElement where, const N& number) {
    if (!candidates_.empty() && !std::isnan(number.value()) && !may_reach(number, floor_)) return;
    candidates_.push_back({where, number});
    floor_ = candidates_.size() == 1 ? least(number) : std::max(floor_, least(number));
    has_nan_ |= std::isnan(number.value());
    const auto is_out = [&](const Candidate& candidate) {
      return has_nan_ ? !std::isnan(candidate.number.value())
                      : !may_reach(candidate.number, floor_);
    };
    if (is_out(candidates_.front()) || is_out(candidates_.back()))
      candidates_.erase(std::remove_if(candidates_.begin(), candidates_.end(), is_out),
                        candidates_.end());
  }

  bool has_nan() const { return has_nan_; }

  N maximum() const {
    N best = candidates_.front().number;
    for (std::size_t i = 1; i < candidates_.size(); ++i)
      best = at_least(best, candidates_[i].number, site(candidates_[i]));
    return best;
  }

  /// Which of several equal elements get the gradient, by the definition.
  enum class Tie { split_evenly, goes_to_first };

  /// Calls `give(where, share)` for each element that may get some of `incoming`.
  template <class Give>
  void share(const NodeArgs<N>& args, const N& incoming, Tie tie, Give give) const {
    if (candidates_.size() == 1) return give(candidates_.front().where, incoming);
    const auto value = [](const Candidate& candidate) { return candidate.number.value(); };
    const Candidate& first = *std::ranges::max_element(candidates_, {}, value);
    const auto is_equal = [&](const Candidate& candidate) {
      return !(value(candidate) < value(first));
    };
    const Index equals = std::ranges::count_if(candidates_, is_equal);
    for (const Candidate& candidate : candidates_) {
      N own = &candidate == &first ? incoming : args.zero;
      if (tie == Tie::split_evenly && is_equal(candidate)) own = incoming / equals;
      if constexpr (N::tracks_error) {
        const AmbiguityId ambiguity = candidate.number.ambiguity_at(value(first), site(candidate));
        own = N::between(N::between(own, args.zero, ambiguity), incoming, ambiguity);
        if (args.on_tie) args.on_tie(first.where, candidate.where);
      }
      if constexpr (is_perturbed<N>) {
        if (incoming.departure() != 0) own = incoming.departure() > 0 ? incoming : args.zero;
      }
      give(candidate.where, own);
    }
  }

 private:
  static BranchSite site(const Candidate& candidate) {
    return {"this candidate", "the maximum", candidate.where.port, candidate.where.element};
  }

  static long double least(const N& number) { return number.reach().first; }
  static bool may_reach(const N& number, long double floor) {
    return number.reach().second >= floor;
  }

  boost::container::small_vector<Candidate, 2> candidates_;
  long double floor_ = 0;  ///< The maximum is at least this, in any correct kernel.
  bool has_nan_ = false;
};

}  // namespace consistency::reference
