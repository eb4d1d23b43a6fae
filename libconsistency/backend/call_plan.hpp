#pragma once

#include "libconsistency/backend/kernel.hpp"
#include "libconsistency/backend/operand.hpp"

namespace consistency {

/// Lays out every tensor of one kernel call in one block of memory, as its contract asks.
class CallPlan {
 public:
  /// The node's saved buffers are kept between calls as the tensors from `first_saved` on.
  CallPlan(const Program& program, const Step& step, const Contract& contract,
           const std::vector<DType>& dtypes, TensorId first_saved);

  const std::vector<Operand>& operands() const { return operands_; }
  std::size_t bytes() const { return operands_.empty() ? 0 : operands_.back().end(); }

  /// What the kernel sees when the block is at `memory`.
  const Call& call(std::byte* memory, Phase phase);

 private:
  friend class CallPlanner;

  /// A place in `operands_`.
  using Slot = std::optional<std::size_t>;

  std::vector<Operand> operands_;
  std::vector<Slot> inputs_, results_, result_grads_, input_grads_, buffers_;
  std::vector<GradReq> requests_;

  std::optional<std::byte*> placed_at_;  ///< Of `call_`. It is the same for seed after seed.
  Call call_;
};

}  // namespace consistency
