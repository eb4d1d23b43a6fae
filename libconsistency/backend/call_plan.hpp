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
  /// have the ids from `first_saved` on. On the host, large results lie apart, so that they are
  /// checked and kept where the kernel wrote them.
  CallPlan(const Program& program, const Step& step, const Contract& contract,
           const std::vector<DType>& dtypes, TensorId first_saved, bool is_on_host);

  const std::vector<Operand>& operands() const { return operands_; }
  std::size_t bytes() const { return bytes_; }

  /// What the kernel sees when the block is at `memory`. `blocks` has that of each operand
  /// that lies apart.
  const Call& call(std::byte* memory, std::span<const std::optional<OwnBlock>> blocks, Phase phase);
  bool has_some_apart() const { return has_some_apart_; }

 private:
  friend class CallPlanner;

  /// An index into `operands_`, or none for an unused port.
  using Slot = std::optional<std::size_t>;

  std::vector<Operand> operands_;
  std::vector<Slot> inputs_, results_, result_grads_, input_grads_, buffers_;
  std::vector<GradReq> requests_;
  std::size_t bytes_ = 0;
  bool has_some_apart_ = false;

  std::optional<std::byte*> placed_at_;  ///< The block that `call_` points into.
  Call call_;
};

/// The memory that operand number `o` lies in.
inline std::byte* block_of(std::size_t o, std::span<const std::optional<OwnBlock>> blocks,
                           std::byte* shared) {
  if (blocks.empty()) return shared;
  const std::optional<OwnBlock>& own = blocks[o];
  return own ? own->memory() : shared;
}

}  // namespace consistency
