#include "libconsistency/numbers/sum.hpp"

namespace consistency::reference {

void PartialSums::catch_up(std::span<const long double> terms, const FloatFormat& format) {
  const auto rounding = [](long double term, long double spacing) {
    return std::rint(term / spacing) * spacing - term;
  };
  for (Lanes& lanes : orders_) {
    for (std::size_t i = seen_; i < terms.size(); ++i) {
      const long double sum = lanes.sums[i & (lanes.count - 1)] += terms[i];
      if (i >= lanes.count) lanes.squares += sum * sum;
      lanes.drift += rounding(terms[i], format.ulp(sum));
      largest_ = std::max(largest_, std::abs(sum));
    }
  }

  if (format.ulp(largest_) != spacing_) {
    spacing_ = format.ulp(largest_);
    drifts_ = {};
    seen_ = 0;
  }
  for (; seen_ < terms.size(); ++seen_) {
    drifts_[0] += rounding(terms[seen_], spacing_);
    drifts_[1] += rounding(terms[seen_], spacing_ / 2);
  }
}

long double PartialSums::squares() const {
  return std::ranges::max(orders_, {}, &Lanes::squares).squares;
}

long double PartialSums::drift() const {
  long double most = std::max(std::abs(drifts_[0]), std::abs(drifts_[1]));
  for (const Lanes& lanes : orders_) most = std::max(most, std::abs(lanes.drift));
  return most;
}

}  // namespace consistency::reference
