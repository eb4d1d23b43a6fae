#pragma once

#include <cstdint>

namespace consistency {

/// A failure rate with its exact (Clopper-Pearson) 95% interval.
struct Rate {
  double estimate = 0;
  double low = 0;
  double high = 1;
};

/// Without failures the interval is one-sided: up to the rate that the trials rule out.
Rate rate_of(std::uint64_t failures, std::uint64_t trials);

/// The one-sided 95% upper limit of the failure rate.
double rate_ruled_out(std::uint64_t failures, std::uint64_t trials);

}  // namespace consistency
