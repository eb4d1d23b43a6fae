#pragma once

#include <boost/container/small_vector.hpp>

#include "libconsistency/eval/node_args.hpp"

namespace consistency::reference {

/// A maximum over some elements, with those that a correct kernel could take for it. NaN wins.
template <class N>
class MaxCandidates {  // NOLINT(bugprone-exception-escape): Boost's small_vector moves without
                       // throwing
 public:
  struct Candidate {
    Entry entry;
    N number;
  };

  void enter(Entry entry, const N& number) {
    if (!rivals_.empty() && !std::isnan(number.value()) && !may_reach(number, floor_)) return;
    rivals_.push_back({entry, number});
    floor_ = rivals_.size() == 1 ? least(number) : std::max(floor_, least(number));
    has_nan_ |= std::isnan(number.value());
    const auto is_out = [&](const Candidate& rival) {
      return has_nan_ ? !std::isnan(rival.number.value()) : !may_reach(rival.number, floor_);
    };
    if (is_out(rivals_.front()) || is_out(rivals_.back()))
      rivals_.erase(std::remove_if(rivals_.begin(), rivals_.end(), is_out), rivals_.end());
  }

  bool has_nan() const { return has_nan_; }

  N maximum() const {
    N best = rivals_.front().number;
    for (std::size_t i = 1; i < rivals_.size(); ++i)
      best = at_least(best, rivals_[i].number, site(rivals_[i]));
    return best;
  }

  /// Who has the gradient by definition, where several are equal.
  enum class Tie { split_evenly, goes_to_first };

  /// Calls `give(entry, share)` for each element that may get some of `incoming`.
  template <class Give>
  void share(const NodeArgs<N>& args, const N& incoming, Tie tie, Give give) const {
    if (rivals_.size() == 1) return give(rivals_.front().entry, incoming);
    const auto value = [](const Candidate& rival) { return rival.number.value(); };
    const Candidate& first = *std::ranges::max_element(rivals_, {}, value);
    const auto is_equal = [&](const Candidate& rival) { return !(value(rival) < value(first)); };
    const Index equals = std::ranges::count_if(rivals_, is_equal);
    for (const Candidate& rival : rivals_) {
      N own = &rival == &first ? incoming : N(0);
      if (tie == Tie::split_evenly && is_equal(rival)) own = incoming / equals;
      if constexpr (N::tracks_error) {
        const AmbiguityId ambiguity = rival.number.ambiguity_at(value(first), site(rival));
        own = N::between(N::between(own, 0, ambiguity), incoming, ambiguity);
        args.tie(first.entry, rival.entry);
      }
      give(rival.entry, own);
    }
  }

 private:
  static BranchSite site(const Candidate& rival) {
    return {"this candidate", "the maximum", rival.entry.port, rival.entry.element};
  }

  static long double least(const N& number) { return number.reach().first; }
  static bool may_reach(const N& number, long double floor) {
    return number.reach().second >= floor;
  }

  boost::container::small_vector<Candidate, 2> rivals_;
  long double floor_ = 0;  ///< The maximum is at least this, in any correct kernel.
  bool has_nan_ = false;
};

}  // namespace consistency::reference
