#include "libconsistency/backend/call_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace consistency {

using Start = Operand::Start;
using Duty = Operand::Duty;

/// Fills in a CallPlan.
class CallPlanner {
 public:
  CallPlanner(CallPlan& plan, const Program& program, const Step& step, const Contract& contract,
              const std::vector<DType>& dtypes)
      : plan_(plan),
        program_(program),
        step_(step),
        node_(program.nodes[step.node]),
        contract_(contract),
        dtypes_(dtypes) {}

  void add_tensors() {
    const Operator& op = *node_.op;
    for (std::size_t port = 0; port < node_.inputs.size(); ++port) {
      plan_.inputs_.push_back(read(node_.inputs[port], node_.input_name(port)));
    }
    for (std::size_t port = 0; port < op.results.size(); ++port) {
      const TensorId result = node_.results[port];
      plan_.results_.push_back(is_forward() ? write(result, op.results[port].name)
                                            : read(result, op.results[port].name));
    }
    for (std::size_t port = 0; port < step_.result_grads.size(); ++port) {
      plan_.result_grads_.push_back(
          read(step_.result_grads[port], op.results[port].name + ".grad"));
    }
    for (std::size_t port = 0; port < step_.input_grads.size(); ++port) {
      plan_.input_grads_.push_back(gradient(port));
      plan_.requests_.push_back(step_.input_grads[port].req);
    }
  }

  void add_buffers(TensorId next_saved) {
    for (const Buffer& buffer : contract_.buffers) {
      if (buffer.use == (is_forward() ? Buffer::Use::backward : Buffer::Use::forward)) {
        plan_.buffers_.emplace_back();
        continue;
      }
      Operand operand{buffer.name,
                      {buffer.size},
                      buffer.dtype,
                      buffer.zeroed ? Start::zeroed : Start::poisoned,
                      Duty::none};
      if (buffer.use == Buffer::Use::saved) {
        (is_forward() ? operand.stored_to : operand.loaded_from) = next_saved++;
        if (!is_forward()) operand.start = Start::loaded;
      }
      plan_.buffers_.emplace_back(place(std::move(operand)));
    }
  }

 private:
  using Slot = CallPlan::Slot;

  bool is_forward() const { return step_.kind == Step::Kind::forward; }

  std::size_t place(Operand operand) {
    plan_.operands_.push_back(std::move(operand));
    return plan_.operands_.size() - 1;
  }

  Operand operand_for(TensorId id, Start start, Duty duty) const {
    return {program_.tensors[id].name, program_.tensors[id].shape, dtypes_[id], start, duty};
  }

  Slot read(TensorId id, const std::string& port) {
    if (id == no_tensor || (!is_forward() && contains(contract_.unread_backward, port))) return {};
    Operand operand = operand_for(
        id, Start::loaded, contains(contract_.may_overwrite, port) ? Duty::none : Duty::keep);
    operand.loaded_from = id;
    return place(std::move(operand));
  }

  Slot write(TensorId id, const std::string& port) {
    if (id == no_tensor) return {};
    if (const Slot shared = shared_with(port)) {
      Operand& input = plan_.operands_[*shared];
      if (input.dtype != dtypes_[id] ||
          element_count(input.shape) != element_count(program_.tensors[id].shape)) {
        throw CannotTest(
            fmt::format("{} cannot be computed in place of {}: their sizes or dtypes differ",
                        program_.tensors[id].name, input.name));
      }
      input.duty = Duty::none;
      input.stored_to = id;
      return shared;
    }
    Operand operand = operand_for(
        id, contains(contract_.zeroed, port) ? Start::zeroed : Start::poisoned, Duty::write_all);
    operand.stored_to = id;
    return place(std::move(operand));
  }

  /// The input or incoming gradient whose memory the result `port` takes over.
  Slot shared_with(const std::string& port) const {
    const auto found = contract_.in_place.find(port);
    if (found == contract_.in_place.end()) return {};
    for (std::size_t i = 0; i < plan_.inputs_.size(); ++i) {
      if (node_.input_name(i) == found->second) return plan_.inputs_[i];
    }
    for (std::size_t i = 0; i < plan_.result_grads_.size(); ++i) {
      if (node_.op->results[i].name + ".grad" == found->second) return plan_.result_grads_[i];
    }
    throw CannotTest(fmt::format("{} has no input called {}", node_.op->name, found->second));
  }

  Slot gradient(std::size_t port) {
    const TensorId input = node_.inputs[port];
    if (input == no_tensor || !node_.port(port).differentiable) return {};
    if (!program_.tensors[input].is_variable()) return {};
    const GradientSlot& slot = step_.input_grads[port];
    if (slot.req == GradReq::write) return write(slot.tensor, node_.input_name(port) + ".grad");
    if (slot.req == GradReq::add) {
      Operand operand = operand_for(slot.tensor, Start::loaded, Duty::add_to);
      operand.loaded_from = slot.initial;
      operand.stored_to = slot.tensor;
      return place(std::move(operand));
    }
    // Real memory, so that a kernel that ignores `null` is caught and does not crash.
    Operand operand = operand_for(input, Start::poisoned, Duty::leave_unwritten);
    operand.name += ".grad";
    if (is_fp8(operand.dtype)) operand.dtype = dtypes_[node_.results.front()];
    return place(std::move(operand));
  }

  CallPlan& plan_;
  const Program& program_;
  const Step& step_;
  const Node& node_;
  const Contract& contract_;
  const std::vector<DType>& dtypes_;
};

CallPlan::CallPlan(const Program& program, const Step& step, const Contract& contract,
                   const std::vector<DType>& dtypes, TensorId first_saved, bool is_on_host) {
  CallPlanner planner(*this, program, step, contract, dtypes);
  planner.add_tensors();
  planner.add_buffers(first_saved);
  for (Operand& operand : operands_) {
    operand.is_apart = is_on_host && operand.stored_to != no_tensor && operand.size > 1 << 14;
    operand.offset = (operand.is_apart ? 0 : bytes_) + Operand::guard_bytes;
    if (!operand.is_apart) bytes_ = operand.end();
    has_some_apart_ |= operand.is_apart;
  }
}

const Call& CallPlan::call(std::byte* memory, std::span<const std::optional<OwnBlock>> blocks,
                           Phase phase) {
  call_.phase = phase;
  if (std::exchange(placed_at_, memory) == memory && !has_some_apart_) return call_;
  const auto view = [&](const Slot& slot) {
    if (!slot) return View{};
    return operands_[*slot].view(block_of(*slot, blocks, memory));
  };
  const auto views = [&](const std::vector<Slot>& slots) {
    std::vector<View> all(slots.size());
    std::ranges::transform(slots, all.begin(), view);
    return all;
  };
  call_ = {phase, views(inputs_), views(results_), views(result_grads_), {}, views(buffers_)};
  for (std::size_t port = 0; port < input_grads_.size(); ++port) {
    call_.input_grads.push_back({view(input_grads_[port]), requests_[port]});
  }
  return call_;
}

}  // namespace consistency
