#pragma once

#include "libconsistency/core/tensor.hpp"
#include "libconsistency/core/text.hpp"
#include "libconsistency/random/stream.hpp"

namespace consistency {

/// An input's "special": values that `--edges` never draws, laid over an ordinary draw. A row is
/// the last axis. docs/hunt.md describes each.
enum class Special {
  nan,
  nan_run,
  inf,
  inf_run,
  minus_inf,
  masked_start,
  masked_end,
  masked_rows,
  offset_up,
  offset_down,
  negative,
  zero,
  zero_rows,
  large,
  small,
};

inline const Names special_names{"nan",       "nan_run",      "inf",        "inf_run",
                                 "minus_inf", "masked_start", "masked_end", "masked_rows",
                                 "offset_up", "offset_down",  "negative",   "zero",
                                 "zero_rows", "large",        "small"};

constexpr bool is_masking(Special special) {
  return special >= Special::masked_start && special <= Special::masked_rows;
}
constexpr bool is_finite(Special special) { return special > Special::masked_rows; }

/// What a seed gives never changes between releases. A mask takes false for -inf.
SharedTensor with_special(const Tensor& drawn, Special special, Seed seed);

}  // namespace consistency
