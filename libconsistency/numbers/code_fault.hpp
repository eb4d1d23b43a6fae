#pragma once

#include <array>
#include <string_view>

namespace consistency::reference {

/// A bug in reading or writing quantised data. The references plant one where they run on Faulty
/// numbers.
enum class CodeFault {
  zero_by_zero,
  no_saturation,
  swapped_nibbles,
  next_scale,
  wrong_maximum,
  zero_point_ignored,
  truncated_codes,
  none,
};

struct CodeFaultInfo {
  CodeFault fault;
  std::string_view name;
  std::string_view text;  ///< A noun phrase.
};

inline constexpr std::array<CodeFaultInfo, 7> code_faults{{
    {CodeFault::zero_by_zero, "zero_by_zero", "0 / 0 in an all-zero block"},
    {CodeFault::no_saturation, "no_saturation", "no saturation"},
    {CodeFault::swapped_nibbles, "swapped_nibbles", "swapped nibbles"},
    {CodeFault::next_scale, "next_scale", "a scale from the next block"},
    {CodeFault::wrong_maximum, "wrong_maximum", "a wrong maximum"},
    {CodeFault::zero_point_ignored, "zero_point_ignored", "no zero point"},
    {CodeFault::truncated_codes, "truncated_codes", "truncation in place of rounding"},
}};

constexpr const CodeFaultInfo& info_of(CodeFault fault) {
  return code_faults.at(static_cast<std::size_t>(fault));
}

}  // namespace consistency::reference
