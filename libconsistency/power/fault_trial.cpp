#include "libconsistency/power/fault_trial.hpp"

#include <numeric>

#include "libconsistency/compare/tolerance.hpp"

namespace consistency::power {
namespace {

/// One side of a pair.
struct Side {
  SharedTensor values;
  DType context_dtype;
  int context;

  PairSide types() const { return {values->dtype(), context_dtype, context}; }
};

bool disagree(Side a, Side b, const Tolerance& tolerance) {
  if (!is_side_a(a.types(), b.types())) std::swap(a, b);
  const Allowance allowance = tolerance.allowance_for(tolerance_dtype(a.types(), b.types()));
  return compare(*a.values, *stored_as(b.values, a.values->dtype()), allowance).failed > 0;
}

/// Which tensors the context produces, indexed by tensor. A recording or a user's kernel may give
/// only some, so it is run once to find out.
std::vector<bool> tensors_given_by(const Spec& spec, const Context& context,
                                   const Catalogue& catalogue, Seed seed) {
  std::vector<bool> given(spec.program.tensors.size(), true);
  if (!context.binding && context.recording.empty()) return given;
  try {
    const PassOutput trace =
        catalogue.find_backend(context.backend)
            ->prepare(spec.program, context)
            ->run(own_sources(spec, context.precision, seed), Phase::train, seed);
    for (std::size_t id = 0; id < given.size(); ++id) given[id] = trace.tensors[id] != nullptr;
  } catch (const KernelFault& fault) {
    throw CannotTest(std::string("the kernel must run first, to show what it gives: ") +
                     fault.what());
  } catch (const CannotTest&) {
    if (!context.optional) throw;
    given.assign(given.size(), false);
  }
  return given;
}

}  // namespace

FaultTrial::FaultTrial(const Spec& spec, const Catalogue& catalogue, int context, Seed seed)
    : spec_(spec),
      context_(context),
      shows_intermediates_(
          !spec.program.has_traces &&
          catalogue.find_backend(spec.contexts[context].backend)->shows_intermediates()) {
  for (const Context& each : spec.contexts)
    given_.push_back(tensors_given_by(spec, each, catalogue, seed));
  std::vector<int> contexts(spec.contexts.size());
  std::iota(contexts.begin(), contexts.end(), 0);
  const Tensors drawn = draw_sources(spec, seed);
  for (const RunGroup& group :
       (spec.tolerance.is_derived() ? plan_single_runs : plan_paired_runs)(spec, contexts)) {
    if (std::ranges::count(group.planned_runs, context, &RunGroup::PlannedRun::context) == 0)
      continue;
    const std::vector<ContextRun> runs =
        group.start(spec, catalogue, group.values(spec, drawn, seed));
    const auto own = std::ranges::find(runs, context, &ContextRun::context);
    Run& run = runs_.emplace_back(Run{IdealKernel(own->inputs, seed)});
    for (const auto& [earlier, later] : group.pairs) {
      if (runs[earlier].context != context && runs[later].context != context) continue;
      const ContextRun& other = runs[runs[earlier].context == context ? later : earlier];
      run.partners.emplace_back(other.context, IdealKernel(other.inputs, seed));
    }
  }
}

std::vector<Detection> FaultTrial::test(std::span<const PlantedFault> planted_faults) const {
  if (spec_.tolerance.is_derived()) return against_bounds(runs_.front().subject, planted_faults);
  std::vector<Detection> detections(planted_faults.size(), Detection::no_effect);
  for (const Run& run : runs_) {
    for (std::size_t p = 0; p < planted_faults.size(); ++p) {
      if (detections[p] != Detection::caught)
        detections[p] = std::max(detections[p], against_partners(run, planted_faults[p]));
    }
  }
  return detections;
}

std::vector<Detection> FaultTrial::against_bounds(
    const IdealKernel& subject, std::span<const PlantedFault> planted_faults) const {
  std::vector<Detection> detections(planted_faults.size(), Detection::no_effect);
  std::vector<Tensors> mutants;
  std::vector<Observed> observed;
  std::vector<std::size_t> plant_of;
  for (std::size_t p = 0; p < planted_faults.size(); ++p) {
    const Tensors& mutant = mutants.emplace_back(subject.with_fault(
        planted_faults[p],
        shows_intermediates_ ? IdealKernel::Spread::none : IdealKernel::Spread::downstream));
    if (mutant != subject.fault_free()) detections[p] = Detection::missed;
    for (const TensorId id : shows_intermediates_ ? planted_faults[p].target->tensors
                                                  : spec_.program.compared(Phase::train)) {
      if (mutant[id] == subject.fault_free()[id] || !given_[context_][id]) continue;
      observed.push_back({id, mutant[id].get()});
      plant_of.push_back(p);
    }
  }

  BoundInputs inputs = subject.inputs();
  if (shows_intermediates_) inputs.given = subject.fault_free();
  const std::vector<bool> wrong = Solver(std::move(inputs)).find_wrong(observed);
  for (std::size_t c = 0; c < observed.size(); ++c) {
    if (wrong[c]) detections[plant_of[c]] = Detection::caught;
  }
  return detections;
}

Detection FaultTrial::against_partners(const Run& run, const PlantedFault& planted) const {
  const Tensors& fault_free = run.subject.fault_free();
  const Tensors mutant = run.subject.with_fault(planted, IdealKernel::Spread::downstream);
  if (mutant == fault_free) return Detection::no_effect;
  const Context& own = spec_.contexts[context_];
  for (const auto& [context, partner] : run.partners) {
    for (const TensorId id : spec_.program.compared(Phase::train)) {
      if (mutant[id] == fault_free[id] || !given_[context_][id] || !given_[context][id]) continue;
      const Side other{partner.fault_free()[id], partner.inputs().precision.dtype, context};
      // A tensor that fails without the fault shows nothing about it.
      if (disagree({mutant[id], own.precision.dtype, context_}, other, spec_.tolerance) &&
          !disagree({fault_free[id], own.precision.dtype, context_}, other, spec_.tolerance))
        return Detection::caught;
    }
  }
  return Detection::missed;
}

}  // namespace consistency::power
