#include "libconsistency/numbers/estimate.hpp"

#include <bit>

namespace consistency::reference {

EstimateTable::EstimateTable(Index size, DType dtype)
    : values_(size),
      fine_(dtype == DType::f64 ? size : 0),
      short_sigmas_(dtype == DType::f64 ? 0 : size) {}

Estimate EstimateTable::at(Index i) const {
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
