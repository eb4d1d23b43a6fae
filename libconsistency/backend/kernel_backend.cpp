#include "libconsistency/backend/kernel_backend.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/backend/call_plan.hpp"

namespace consistency {
namespace {

class KernelRunner final : public Runner {
 public:
  KernelRunner(const Program& program, const Precision& precision,
               const KernelBackend::Parts& backend)
      : program_(program),
        dtypes_(storage_dtypes(program, precision)),
        device_(backend.open_device()),
        inference_matches_training_(backend.is_deterministic &&
                                    program.phase_for_bounds(Phase::predict) == Phase::train),
        tensor_count_(static_cast<TensorId>(program.tensors.size())) {
    std::vector<TensorId> first_saved;
    for (const Node& node : program.nodes) {
      kernels_.push_back(backend.kernels.create(node, arithmetic_of(node, precision).accumulate));
      if (!kernels_.back()) {
        throw CannotTest(fmt::format("{} has no kernel for {}", backend.name, node.op->name));
      }
      require_usual_results(node, backend.name);
      first_saved.push_back(tensor_count_);
      tensor_count_ += static_cast<TensorId>(std::ranges::count(kernels_.back()->contract().buffers,
                                                                Buffer::Use::saved, &Buffer::use));
    }
    for (const Step& step : program.steps) {
      std::optional<CallPlan>& plan = plans_.emplace_back();
      if (step.kind == Step::Kind::join) continue;
      plan.emplace(program, step, kernels_[step.node]->contract(), dtypes_, first_saved[step.node],
                   device_->is_host());
    }
  }

  PassOutput run(const Tensors& sources, Phase phase, Seed schedule) override {
    PassOutput output{.tensors = sources, .intermediates_are_exact = true};
    output.tensors.resize(tensor_count_);
    const std::span steps = program_.steps_of(phase);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].kind == Step::Kind::join) {
        join(steps[i], output.tensors);
      } else if (has_usable_inputs(program_.nodes[steps[i].node], sources, output.tensors)) {
        call(static_cast<int>(i), phase, schedule * program_.steps.size() + i, output);
      } else {
        break;  // Stop. Judging the node that computed the bad indices reports the fault.
      }
    }
    output.tensors.resize(program_.tensors.size());
    return output;
  }

  bool inference_matches_training() const override { return inference_matches_training_; }

 private:
  /// Throws CannotTest for a result dtype that built-in kernels cannot write. They write the dtype
  /// that the operator declares, or one that a context can have.
  void require_usual_results(const Node& node, const std::string& backend) const {
    for (std::size_t port = 0; port < node.results.size(); ++port) {
      if (node.results[port] == no_tensor) continue;
      const DType dtype = dtypes_[node.results[port]];
      const ResultPort& result = node.op->results[port];
      if (can_compute_in(dtype) || dtype == result.dtype || result.dtype_in != nullptr) continue;
      throw CannotTest(fmt::format("{} has no kernel for {} that gives {}", backend, node.op->name,
                                   name_of(dtype)));
    }
  }

  /// False where an earlier kernel computed an index that is out of range. The sources were checked
  /// as they were drawn.
  static bool has_usable_inputs(const Node& node, const Tensors& sources, const Tensors& tensors) {
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      const TensorId id = node.inputs[input];
      const auto problem = node.port(input).value_problem;
      if (id != no_tensor && problem != nullptr && !sources[id] &&
          !problem(node, *tensors[id]).empty())
        return false;
    }
    return true;
  }

  /// Whether a step writes nothing, while its kernel might still loop over a huge axis.
  bool is_long_and_idle(const Step& step) const {
    const auto is_empty = [&](TensorId id) {
      return element_count(program_.tensors[id].shape) == 0;
    };
    const auto is_long = [&](TensorId id) {
      Shape shape = program_.tensors[id].shape;
      std::erase(shape, 0);
      return element_count(shape) > 1 << 20;
    };
    return std::ranges::all_of(step.writes, is_empty) &&
           (std::ranges::any_of(step.reads, is_long) || std::ranges::any_of(step.writes, is_long));
  }

  void call(int index, Phase phase, Seed schedule, PassOutput& output) {
    const Step& step = program_.steps[index];
    CallPlan& plan = plans_[index].value();
    const std::span memory = Device::host_memory(plan.bytes());
    const std::vector<Operand>& operands = plan.operands();
    std::vector<std::optional<OwnBlock>> blocks(plan.has_some_apart() ? operands.size() : 0);
    for (std::size_t o = 0; o < blocks.size(); ++o) {
      if (operands[o].is_apart) blocks[o].emplace(operands[o]);
    }
    const auto for_each_operand = [&](const auto& act) {
      for (std::size_t o = 0; o < operands.size(); ++o)
        act(operands[o], block_of(o, blocks, memory.data()));
    };
    const auto fill = [&](const Operand& operand, std::byte* at) {
      operand.fill(at, output.tensors);
    };
    const auto launch = [&](std::byte* on_device) {
      const Kernel& kernel = *kernels_[step.node];
      const Call& call = plan.call(on_device, blocks, phase);
      step.kind == Step::Kind::forward ? kernel.forward(call) : kernel.backward(call);
    };
    const auto execute = [&] {
      if (!is_long_and_idle(step)) device_->execute(memory, schedule, std::cref(launch));
    };

    if (std::ranges::count(operands, Operand::Duty::add_to, &Operand::duty) > 0) {
      for_each_operand(fill);
      for_each_operand(std::mem_fn(&Operand::start_probe));
      execute();
      for_each_operand(
          [&](const Operand& operand, std::byte* at) { operand.inspect_probe(at, index, output); });
    }
    for_each_operand(fill);
    execute();
    for_each_operand(
        [&](const Operand& operand, std::byte* at) { operand.inspect(at, index, output); });
    for (std::size_t o = 0; o < operands.size(); ++o) {
      const Operand& operand = operands[o];
      if (operand.stored_to == no_tensor) continue;
      output.tensors[operand.stored_to] = operand.is_apart
                                              ? blocks[o].value().release(operand, program_)
                                              : operand.result(memory.data(), program_);
    }
  }

  /// As a framework's autograd engine would: one addition, rounded to the storage type.
  void join(const Step& step, Tensors& tensors) const {
    const Tensor& earlier = *tensors[step.reads[0]];
    const Tensor& later = *tensors[step.reads[1]];
    Tensor total(dtypes_[step.writes[0]], later.shape());
    with_type(total.dtype(), [&]<class T>(T) {
      T* const sums = total.view().as<T>();
      for (Index i = 0; i < total.size(); ++i)
        sums[i] = static_cast<T>(earlier.at(i) + later.at(i));
    });
    tensors[step.writes[0]] = share(std::move(total));
  }

  const Program& program_;
  std::vector<DType> dtypes_;
  std::unique_ptr<Device> device_;
  bool inference_matches_training_;
  TensorId tensor_count_;                         ///< The program's, then the saved buffers.
  std::vector<std::unique_ptr<Kernel>> kernels_;  ///< By node.
  std::vector<std::optional<CallPlan>> plans_;    ///< By step. A join has none.
};

}  // namespace

std::unique_ptr<Runner> KernelBackend::prepare(const Program& program,
                                               const Context& context) const {
  return std::make_unique<KernelRunner>(program, context.precision, parts_);
}

}  // namespace consistency
