#pragma once

#include <optional>

#include "libconsistency/backend/backend.hpp"

namespace consistency {

/// One tensor of a kernel call, laid out between two guard zones.
struct Operand {
  enum class Start { loaded, zeroed, poisoned };
  /// What the kernel owes it.
  enum class Duty { keep, leave_unwritten, write_all, add_to, none };

  /// A multiple of the alignment that vector loads and CUDA allocations expect.
  static constexpr std::size_t guard_bytes = 256;

  std::string name;
  Shape shape;
  DType dtype;
  Start start;
  Duty duty;
  TensorId loaded_from = no_tensor;
  TensorId stored_to = no_tensor;
  std::size_t offset = 0;  ///< Of its first element, in the call's memory.
  Index size = element_count(shape);

  View view(std::byte* memory) const { return {memory + offset, dtype, size}; }

  /// The offset just past its trailing guard zone.
  std::size_t end() const;

  /// Sets its elements and its guard zones.
  void fill(std::byte* memory, const Tensors& tensors) const;

  /// Starts an `add` gradient from NaN, which survives any addition. Then `inspect_probe` finds the
  /// elements that were overwritten, whatever their values.
  void start_probe(std::byte* memory) const;
  void inspect_probe(std::byte* memory, int step, PassOutput& trace) const;

  /// Adds to `trace.breaches` whatever the kernel of `step` did here that it should not have.
  void inspect(std::byte* memory, int step, PassOutput& trace) const;
};

}  // namespace consistency
