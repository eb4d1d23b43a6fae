#include "libconsistency/bounds/context_result.hpp"

namespace consistency {
namespace {

/// Finds the freedoms that one solver's tensors needed, by judging their outliers again without.
class FreedomAudit {
 public:
  explicit FreedomAudit(const Solver& solver)
      : inputs_(solver.inputs()),
        untested_(solver.consulted() & inputs_.precision.freedoms & Freedoms::defaults()) {}

  void add(const Tensor& values, Phase phase, TensorId id, const TensorResult& result) {
    const Sharpness& found = result.sharpness;
    if (untested_.is_empty() || found.by_size.entries().empty() ||
        inputs_.program->is_costly_gradient(id))
      return;
    ElementSet& elements = elements_.emplace_back(values.size());
    for (const Outliers* outliers : {&found.by_share, &found.by_size}) {
      for (const Outliers::Entry& outlier : outliers->entries()) elements.add(outlier.element);
    }
    const bool is_gradient = inputs_.program->tensors[id].gradient_of != no_tensor;
    (is_gradient ? gradients_ : results_).push_back({id, &values, phase, &elements});
  }

  /// Results come first, since in a graph a few elements of a gradient cost both passes.
  Freedoms run() {
    Freedoms needed;
    for (const std::span<const Observed> observed : {std::span(results_), std::span(gradients_)}) {
      needed |= needed_by(observed);
      untested_ = untested_ - needed;
    }
    return needed;
  }

 private:
  Freedoms needed_by(std::span<const Observed> observed) const {
    if (observed.empty() || untested_.is_empty() || passes_without(untested_, observed)) return {};
    const std::vector<Freedom> candidates = untested_.list();
    if (candidates.size() == 1) return untested_;
    Freedoms needed;
    for (const Freedom freedom : candidates) {
      if (!passes_without({freedom}, observed)) needed.add(freedom);
    }
    // Otherwise any one of several would do.
    return needed.is_empty() ? untested_ : needed;
  }

  bool passes_without(Freedoms forbidden, std::span<const Observed> observed) const {
    BoundInputs stricter = inputs_;
    stricter.precision.freedoms = stricter.precision.freedoms - forbidden;
    return !Solver(std::move(stricter)).rejects_any(observed);
  }

  const BoundInputs& inputs_;
  Freedoms untested_;
  std::deque<ElementSet> elements_;
  std::vector<Observed> results_, gradients_;
};

bool may_have_needed_one(const Solver* solver) {
  return solver != nullptr && !(solver->consulted() & Freedoms::defaults()).is_empty();
}

}  // namespace

Freedoms freedoms_needed(const ContextRun& run, const ContextResult& result) {
  Freedoms needed;
  if (may_have_needed_one(result.node_solver.get())) {
    FreedomAudit audit(*result.node_solver);
    for (const auto& [id, of_node] : result.by_node)
      audit.add(*run.tensor(Phase::train, id), Phase::train, id, of_node);
    needed |= audit.run();
  }
  if (may_have_needed_one(result.overall_solver.get())) {
    FreedomAudit audit(*result.overall_solver);
    for (const auto& [key, overall] : result.overall) {
      const auto [phase, id] = key;
      if (run.is_main_pass(phase, id)) audit.add(*run.tensor(phase, id), phase, id, overall);
    }
    needed |= audit.run();
  }
  return needed;
}

}  // namespace consistency
