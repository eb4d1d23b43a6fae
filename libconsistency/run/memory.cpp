#include "libconsistency/run/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/backend/binding.hpp"
#include "libconsistency/eval/contraction.hpp"
#include "libconsistency/io/memory_limit.hpp"

// Bytes are counted in doubles, which cannot overflow.
namespace consistency {
namespace {

/// Bytes for each element of a tensor whose failure is explained: its true value and σ.
constexpr double estimate_bytes = 12, f64_estimate_bytes = 24;
/// Further bytes for each element of an intermediate tensor that the reference computed.
constexpr double detail_bytes = 32;
/// For each element of a sample: its estimate, and its part of the sets that list it.
constexpr double sampled_bytes = 512;

double elements_of(const Program& program, TensorId id) {
  return static_cast<double>(element_count(program.tensors[id].shape));
}

/// Estimates the bytes that one context needs for one seed.
class ContextMemory {
 public:
  ContextMemory(const Spec& spec, const Context& context)
      : program_(spec.program),
        context_(context),
        dtypes_(storage_dtypes(program_, context.precision)),
        sample_(static_cast<double>(spec.sample)) {}

  double sources() const { return stored(program_.sources()); }

  /// The results of each pass, which are kept until they are compared. Passes that agree share
  /// theirs, and a sampled run counts on that.
  double results() const {
    double bytes = 0;
    for (const Phase phase : program_.phases()) {
      if (sample_ > 0 && program_.phase_for_bounds(phase) != phase) continue;
      for (const Step& step : program_.steps_of(phase)) bytes += stored(step.writes);
    }
    return bytes;
  }

  /// The block of memory that a kernel is called on, and its workspace.
  double largest_call() const {
    if (!context_.recording.empty()) return 0;
    if (context_.binding) return sources() + results() + buffers();
    double bytes = 0;
    for (const Step& step : program_.steps) {
      const Node& node = program_.nodes[step.node];
      const double scratch =
          node.op->scratch_elements == nullptr ? 0 : node.op->scratch_elements(node);
      const double copies =
          node.op->works_in_pieces ? 0 : widened(step.reads) + widened(step.writes);
      bytes = std::max(
          bytes, stored(step.reads) + stored(step.writes) + copies + scratch * computing_bytes());
    }
    return bytes;
  }

  double explanation() const {
    const Program& definition = context_.definition_of(program_);
    const std::vector<DType> dtypes = storage_dtypes(definition, context_.precision);
    const std::vector<TensorId> compared = definition.compared(Phase::train);
    double bytes = 0, largest = 0;
    for (const Step& step : definition.steps) {
      for (const TensorId id : step.writes) {
        const bool is_intermediate = std::ranges::count(compared, id) == 0;
        const double whole = elements_of(definition, id) *
                             (dtypes[id] == DType::f64 ? f64_estimate_bytes : estimate_bytes);
        bytes += (sample_ > 0 ? std::min(whole, sample_ * sampled_bytes) : whole) +
                 (is_intermediate ? elements_of(definition, id) * detail_bytes : 0);
        largest = std::max(largest, elements_of(definition, id));
      }
    }
    // A slice of the thorough pass keeps up to two lines of numbers at hand.
    return bytes +
           2 * sizeof(reference::Thorough) * std::min<double>(largest, reference::max_held_numbers);
  }

 private:
  double computing_bytes() const {
    return static_cast<double>(size_of(wider(context_.precision.accumulate, DType::f32)));
  }

  double stored(const std::vector<TensorId>& ids) const {
    double bytes = 0;
    for (const TensorId id : ids)
      bytes += elements_of(program_, id) * static_cast<double>(size_of(dtypes_[id]));
    return bytes;
  }

  /// A kernel may copy a narrow tensor into the type that it computes in.
  double widened(const std::vector<TensorId>& ids) const {
    double bytes = 0;
    for (const TensorId id : ids) {
      if (static_cast<double>(size_of(dtypes_[id])) < computing_bytes())
        bytes += elements_of(program_, id) * computing_bytes();
    }
    return bytes;
  }

  double buffers() const {
    double bytes = 0;
    for (const Binding::Workspace& buffer : context_.binding->buffers)
      bytes += static_cast<double>(element_count(buffer.shape) * size_of(buffer.dtype));
    return bytes;
  }

  const Program& program_;
  const Context& context_;
  std::vector<DType> dtypes_;
  double sample_;
};

}  // namespace

std::uint64_t estimated_bytes(const Spec& spec) {
  double drawn = 0;
  const bool rounds_as_it_draws = spec.sample > 0 && !spec.generator.numpy;
  for (const Draw& draw : spec.draws) {
    const bool is_drawn_whole =
        !rounds_as_it_draws || std::holds_alternative<Arange>(draw.distribution);
    if (is_drawn_whole) drawn += elements_of(spec.program, draw.tensor) * sizeof(double);
  }

  // Under the derived tolerance, only contexts with the same inputs are held at the same time.
  struct Held {
    double sources = 0, results = 0;
  };
  std::map<std::vector<DType>, Held> groups;
  double call = 0;
  double explanation = 0;
  for (const Context& context : spec.contexts) {
    const ContextMemory memory(spec, context);
    const bool is_derived = spec.tolerance.is_derived();
    Held& held =
        groups[is_derived ? storage_dtypes(spec.program, context.precision) : std::vector<DType>()];
    held.sources = memory.sources() + (is_derived ? 0 : held.sources);
    held.results += memory.results();
    call = std::max(call, memory.largest_call());
    explanation = std::max(explanation, memory.explanation());
  }

  if (!spec.tolerance.is_derived()) explanation *= 2;  // One for each side of a pair.

  // The draws are freed once the last group has its inputs. A thread keeps its block for calls.
  const bool keeps_draws =
      groups.size() > 1 || (!spec.tolerance.is_derived() && spec.contexts.size() > 2);
  double peak = 0;
  for (const auto& [dtypes, held] : groups) {
    const double drawing = drawn * (spec.edges ? 2 : 1);
    const double judging = (keeps_draws ? drawn : 0) + held.results + explanation;
    peak = std::max(peak, held.sources + call + std::max(drawing, judging));
  }
  return static_cast<std::uint64_t>(std::min(peak, 0x1p63));
}

void require_memory(const Spec& spec, std::uint64_t limit) {
  const std::uint64_t needed = estimated_bytes(spec);
  if (needed <= limit) return;
  const TensorInfo& largest = *std::ranges::max_element(
      spec.program.tensors, {},
      [](const TensorInfo& tensor) { return element_count(tensor.shape); });
  spec.source->find("inputs")->fail(
      fmt::format("one seed needs about {} of memory, and the limit is {}. The largest tensor is "
                  "{}, of shape {}. "
                  "Use smaller shapes or fewer contexts, or raise --max-memory.",
                  memory_text(static_cast<double>(needed)), memory_text(static_cast<double>(limit)),
                  largest.name, shape_text(largest.shape)));
}

}  // namespace consistency
