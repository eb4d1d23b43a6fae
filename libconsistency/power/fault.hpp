#pragma once

#include <array>
#include <string_view>

#include "libconsistency/graph/precision.hpp"
#include "libconsistency/numbers/code_fault.hpp"

namespace consistency::power {

/// docs/power.md says exactly what each one does.
enum class Fault : std::uint8_t {
  last_term_dropped,
  tail_unwritten,
  narrow_accumulator,
  tf32_inputs,
  truncating_cast,
  constant_factor,
  zero_gradient,
  add_ignored,
  lost_update,
  in_codes,  ///< The first of `reference::code_faults`. The others follow it.
};

struct FaultName {
  Fault fault;
  std::string_view key;  ///< In JSON.
  std::string_view text;
};

inline constexpr std::array<FaultName, 9> general_faults{{
    {Fault::last_term_dropped, "last_term_dropped", "last term dropped"},
    {Fault::tail_unwritten, "tail_unwritten", "vector tail unwritten"},
    {Fault::narrow_accumulator, "narrow_accumulator", "narrow accumulator"},
    {Fault::tf32_inputs, "tf32_inputs", "TF32 inputs"},
    {Fault::truncating_cast, "truncating_cast", "truncating cast"},
    {Fault::constant_factor, "constant_factor", "small constant factor"},
    {Fault::zero_gradient, "zero_gradient", "zero gradient"},
    {Fault::add_ignored, "add_ignored", "`add` ignored"},
    {Fault::lost_update, "lost_update", "lost update"},
}};

inline constexpr auto faults = [] {
  std::array<FaultName, general_faults.size() + reference::code_faults.size()> all{};
  std::ranges::copy(general_faults, all.begin());
  for (std::size_t f = general_faults.size();
       const reference::CodeFaultInfo& row : reference::code_faults) {
    all.at(f) = {static_cast<Fault>(f), row.name, row.text};
    ++f;
  }
  return all;
}();

inline constexpr Index vector_width = 8;

/// Where a fault can be planted: one result or gradient of one node. For an optimizer it has a
/// tensor for each step.
struct Target {
  std::string name;
  std::vector<TensorId> tensors;
};

/// Forward results first, then gradients.
std::vector<Target> targets_of(const Program& program);

/// One fault in one target, for an IdealKernel to simulate.
struct PlantedFault {
  Fault fault;
  const Target* target;
  double relative_error = 0;  ///< For `Fault::constant_factor`.
};

}  // namespace consistency::power
