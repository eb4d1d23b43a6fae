#pragma once

#include "libconsistency/backend/kernel.hpp"
#include "libconsistency/backend/operand.hpp"

namespace consistency {

/// The memory layout of one built-in kernel call: every tensor and buffer, as an Operand in a
/// single block. A KernelBackend's runner makes one for each step from the kernel's Contract, and
/// reuses it for every seed.
class CallPlan {
 public:
  /// Saved buffers pass from the forward call to the backward call as extra tensors. This node's
  /// have the ids from `first_saved` on.
  CallPlan(const Program& program, const Step& step, const Contract& contract,
           const std::vector<DType>& dtypes, TensorId first_saved);

  const std::vector<Operand>& operands() const { return operands_; }
  std::size_t bytes() const { return operands_.empty() ? 0 : operands_.back().end(); }

  /// What the kernel sees when the block is at `memory`.
  const Call& call(std::byte* memory, Phase phase);

 private:
  friend class CallPlanner;

  /// An index into `operands_`, or none for an unused port.
  using Slot = std::optional<std::size_t>;

  std::vector<Operand> operands_;
  std::vector<Slot> inputs_, results_, result_grads_, input_grads_, buffers_;
  std::vector<GradReq> requests_;

  std::optional<std::byte*> placed_at_;  ///< The block that `call_` points into.
  Call call_;
};

}  // namespace consistency
