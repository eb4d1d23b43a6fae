#pragma once

#include <optional>

#include "libconsistency/backend/backend.hpp"

namespace consistency {

/// One tensor or buffer of a kernel call: its place in the call's memory, between two guard zones,
/// how it starts, and what the kernel must do with it. A CallPlan or a Frame makes them. Each fills
/// its memory before the call, and checks it afterwards.
struct Operand {
  enum class Start { loaded, zeroed, poisoned };
  /// What the kernel must do with it.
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
  std::size_t offset = 0;  ///< In bytes, from the start of the call's memory.
  Index size = element_count(shape);
  /// It has a block of its own, which becomes its tensor. `offset` is then from the start of that.
  bool is_apart = false;
  mutable std::weak_ptr<const Tensor> last_result = {};

  View view(std::byte* memory) const { return {memory + offset, dtype, size}; }

  const Shape& stored_shape(const Program& program) const {
    const bool is_buffer = stored_to >= std::ssize(program.tensors);
    return is_buffer ? shape : program.tensors[stored_to].shape;
  }

  /// The offset just past its trailing guard zone.
  std::size_t end() const;

  /// Sets its elements and its guard zones.
  void fill(std::byte* memory, const Tensors& tensors) const;

  /// Fills an `add` gradient with NaN, for a separate probing call. NaN survives any addition, so
  /// `inspect_probe` knows that an element which is no longer NaN was overwritten.
  void start_probe(std::byte* memory) const;
  void inspect_probe(std::byte* memory, int step, PassOutput& output) const;

  /// Adds to `output.breaches` whatever the kernel of `step` did here that it should not have.
  void inspect(std::byte* memory, int step, PassOutput& output) const;

  /// What the kernel left here. Two passes that give the same bits share one tensor.
  SharedTensor result(std::byte* memory, const Program& program) const;
};

/// The block of an operand that lies apart.
class OwnBlock {
 public:
  explicit OwnBlock(const Operand& operand);

  std::byte* memory() const { return memory_; }
  /// As Operand::result, without a copy.
  SharedTensor release(const Operand& operand, const Program& program);

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::byte* memory_;
};

}  // namespace consistency
