#include "libconsistency/numbers/estimate.hpp"

#include <bit>
#include <utility>

namespace consistency::reference {

EstimateTable::EstimateTable(Index size, DType dtype)
    : size_(size), is_fine_(dtype == DType::f64) {}

void EstimateTable::spread_out() {
  values_.resize(size_);
  fine_.resize(is_fine_ ? size_ : 0);
  short_sigmas_.resize(is_fine_ ? 0 : size_);
  for (const auto& [i, estimate] : std::exchange(few_, {})) set(i, estimate);
}

Estimate EstimateTable::at(Index i) const {
  if (values_.empty()) return few_.at(i);
  Estimate estimate{values_[i]};
  if (fine_.empty()) {
    estimate.sigma = std::bit_cast<double>(std::uint64_t{short_sigmas_[i]} << 32);
  } else {
    estimate.residual = fine_[i].residual;
    estimate.sigma = fine_[i].sigma;
  }
  if (!alternatives_.empty() && alternative_numbers_[i] != 0)
    estimate.alternatives = alternatives_[alternative_numbers_[i] - 1];
  return estimate;
}

void EstimateTable::set(Index i, const Estimate& estimate) {
  if (values_.empty()) {
    if (std::ssize(few_) < (size_ - 4096) / 16) {
      few_[i] = estimate;
      return;
    }
    spread_out();
  }
  values_[i] = estimate.value;
  if (fine_.empty()) {
    short_sigmas_[i] = static_cast<std::uint32_t>(
        (std::bit_cast<std::uint64_t>(estimate.sigma) + 0xffffffff) >> 32);
  } else {
    fine_[i] = {estimate.residual, estimate.sigma};
  }
  if (!estimate.alternatives) return;
  alternative_numbers_.resize(values_.size());
  alternatives_.push_back(estimate.alternatives);
  alternative_numbers_[i] = static_cast<std::uint32_t>(alternatives_.size());
}

}  // namespace consistency::reference
