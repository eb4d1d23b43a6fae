#include "libconsistency/bounds/solver.hpp"

#include <algorithm>
#include <stdexcept>

#include "libconsistency/bounds/screening.hpp"
#include "libconsistency/bounds/whole_tensor.hpp"
#include "libconsistency/eval/evaluation.hpp"

namespace consistency {
namespace {

void count(const Bound& bound, Coverage& coverage) {
  ++coverage.elements;
  if (bound.is_undecidable()) ++coverage.undecidable;
  if (bound.estimate.value == 0) ++coverage.zeros;
  if (!(std::abs(bound.estimate.value) <= format_of(bound.dtype).largest())) ++coverage.not_finite;
  coverage.rejects_zeros = coverage.rejects_zeros || bound.ratio(0) > 1;
}

/// Whether the thorough pass can be many times wider than the pass that accepts an element. In
/// 16-bit arithmetic roundings drift, and the screen does not know all that these freedoms allow.
bool may_overstate_sharpness(const BoundInputs& inputs) {
  constexpr Freedoms partly_known{Freedom::fast_math, Freedom::stochastic_rounding,
                                  Freedom::narrow_partial_sums};
  return !has_close_screen(inputs) || !(inputs.precision.freedoms & partly_known).is_empty();
}

SharedTensor initial_gradient(const BoundInputs& inputs, TensorId tensor) {
  for (const GradientSlot& slot : inputs.program->producer(tensor).input_grads) {
    if (slot.tensor == tensor && slot.initial != no_tensor) return inputs.given[slot.initial];
  }
  return nullptr;
}

}  // namespace

bool TensorResult::is_decided() const {
  if (is_wrong() || sharpness.significant == 0 || sharpness.requires_non_finite) return true;
  // The thorough pass may be wider than the one that measured the ratio. So where the simulated
  // kernels err as much as the tensor is large, an element that barely excludes zero is not enough.
  return whole ? whole->is_decided || sharpness.largest_ratio > 2 : sharpness.largest_ratio > 1;
}

double TensorResult::smallest_error_seen() const {
  // Doubled, since the thorough pass is wider than the one that measured the ratio, and a slope's
  // limit grows between the runs that acquit and those that convict.
  return 2 * std::min(1 / sharpness.largest_ratio, whole ? 1.5 * whole->limit.slope : INFINITY);
}

Solver::Solver(BoundInputs inputs)
    : inputs_(std::move(inputs)),
      program_(*inputs_.program),
      dtypes_(storage_dtypes(program_, inputs_.precision)) {}

// The passes

template <class N, class Visit>
void Solver::run(Phase phase, const Selection& selection, Visit visit, const OnTie& on_tie) {
  if (selection.empty()) return;
  reference::Evaluation<N> evaluation(inputs_, dtypes_, selection, phase);
  evaluation.on_tie = on_tie;
  reference::AmbiguityLog log;
  Index left = 0;
  for (const auto& [id, elements] : selection) left += elements.count();
  Activity::begin(inputs_.activity, "taking a closer look", left);

  for (const Step* step : evaluation.steps()) {
    const Node& node = program_.nodes[step->node];
    reference::Tracker tracker(arithmetic_of(node, inputs_.precision), log,
                               static_cast<int>(step - program_.steps.data()));
    const auto wrote = [&, repeats = node.op->is_optimizer](TensorId id) {
      if (repeats) tracker.count_roundings_after(id - step->writes.front());
    };
    wrote(step->writes.back());
    evaluation.run(*step, N(tracker), [&](TensorId id) -> typename reference::Evaluation<N>::Sink {
      const auto selected = selection.find(id);
      if (selected == selection.end())
        return [&, id](Index /*i*/, const N& /*number*/, double /*addend*/) { wrote(id); };
      return [&, id, wanted = &selected->second, take = visit(id)](Index i, const N& number,
                                                                   double addend) {
        wrote(id);
        if (!wanted->contains(i)) return;
        --left;
        Activity::advance(inputs_.activity, 1);
        const Bound bound{number.estimate(), dtypes_[id], addend,
                          tracker.arithmetic.rounds_stochastically_to(dtypes_[id])};
        if constexpr (std::is_same_v<N, reference::Thorough>) {
          take(i, ElementDetail{bound, number.origin(), tracker.step,
                                log.find(bound.estimate.alternatives.ambiguity)});
        } else {
          take(i, bound);
        }
      };
    });
    consulted_ |= tracker.consulted;
  }
  consulted_ |= evaluation.consulted();
  // An element that a reference skipped would otherwise pass without being compared.
  if (left > 0) throw std::logic_error("a reference left out an element that was asked for");
}

template <class Visit>
void Solver::run_quick(Phase phase, const Selection& selection, Visit visit, const OnTie& on_tie) {
  if (computes_in_f64(inputs_)) return run<reference::QuickWide>(phase, selection, visit, on_tie);
  run<reference::Quick>(phase, selection, visit, on_tie);
}

template <class Visit>
void Solver::run_thorough(Phase phase, const Selection& selection, Visit visit) {
  run<reference::Thorough>(phase, selection, visit, {});
}

/// Takes the observed tensors of one pass, inference or training, through the three passes.
class Solver::Judging {
 public:
  Judging(Solver& solver, Phase phase, std::span<const Observed> observed,
          std::span<TensorResult> results)
      : solver_(solver), phase_(phase) {
    for (std::size_t o = 0; o < observed.size(); ++o) {
      const auto& [tensor, values, its_phase, elements] = observed[o];
      if (solver.program_.phase_for_bounds(its_phase) != phase) continue;
      results[o].wrong_elements = ElementSet(values->size());
      results[o].judged = elements != nullptr ? *elements : ElementSet::all(values->size());
      open_.push_back({tensor, values, results[o].judged, &results[o]});
    }
  }

  void run() {
    if (open_.empty()) return;
    judge_by_screen();
    convict_on_samples();
    judge_quickly();
    convict_on_samples();
    judge_thoroughly();
    confirm_sharpness();
    solver_.test_blunt_tensors(phase_, std::move(open_));
  }

  bool rejects_any() {
    if (open_.empty()) return false;
    const auto is_large = [&](const OpenTensor& open) {
      return solver_.effort(open.tensor).is_large(open.values->size());
    };
    if (judge_by_screen() && std::ranges::any_of(open_, is_large))
      return std::ranges::any_of(open_, has_rejected);
    judge_quickly();
    judge_thoroughly();
    return std::ranges::any_of(open_,
                               [](const OpenTensor& open) { return open.result->is_wrong(); });
  }

 private:
  static bool has_rejected(const OpenTensor& open) { return !open.rejected.entries().empty(); }

  bool judge_by_screen() {
    const std::optional<Freedoms> consulted =
        screen(solver_.inputs_, solver_.dtypes_, phase_, open_);
    solver_.consulted_ |= consulted.value_or(Freedoms());
    return consulted.has_value();
  }

  /// One wrong element settles the verdict. So where many are suspect, the worst and a sample go
  /// to the thorough pass at once. If it accepts them all, the tensor stays open as it was.
  void convict_on_samples() {
    std::vector<std::pair<OpenTensor*, ElementSet>> samples;
    std::vector<ElementRef> elements;
    for (OpenTensor& open : open_) {
      if (!has_rejected(open)) continue;
      const Effort effort = solver_.effort(open.tensor);
      if (!effort.is_many(open.elements.count())) continue;
      for (const Index i : samples.emplace_back(&open, effort.few_of(open.elements)).second)
        elements.push_back({phase_, open.tensor, i});
      for (const Outliers::Entry& worst : open.rejected.entries())
        elements.push_back({phase_, open.tensor, worst.element});
    }
    if (samples.empty()) return;
    solver_.details(elements);
    for (auto& [open, sample] : samples) convict(*open, std::move(sample));
  }

  void convict(OpenTensor& open, ElementSet sample) {
    const auto ratio_at = [&](Index i) {
      return solver_.details_.at({phase_, open.tensor, i}).bound.ratio(open.values->at(i));
    };
    double wrong_share = 0;
    for (const Index i : sample) wrong_share += ratio_at(i) > 1 ? 1 : 0;
    wrong_share /= static_cast<double>(sample.count());
    for (const Outliers::Entry& worst : open.rejected.entries()) sample.add(worst.element);

    TensorResult& result = *open.result;
    for (const Index i : sample) {
      if (!(ratio_at(i) > 1)) continue;
      result.comparison.add(i, ratio_at(i));
      result.wrong_elements.add(i);
    }
    if (!result.is_wrong()) return;
    result.comparison.failed =
        std::max<Index>(result.comparison.failed,
                        std::lround(wrong_share * static_cast<double>(open.elements.count())));
    result.coverage.elements += open.elements.count();
    result.suspects = std::exchange(open.elements, ElementSet(open.values->size()));
  }

  void judge_quickly() {
    std::vector<ElementSet> suspects;
    for (OpenTensor& open : open_) {
      suspects.emplace_back(open.values->size());
      open.rejected = {};
    }
    // Bounds are kept from a tensor's first suspect on, so a run that passes keeps none.
    std::map<TensorId, KeptBounds*> keeping;
    solver_.run_quick(phase_, selection_of(open_), [&](TensorId id) {
      return [&, id, places = places_of(id), &kept = keeping[id],
              is_worth_keeping = !solver_.effort(id).is_many(solver_.size(id))](
                 Index i, const Bound& bound) {
        for (const std::size_t place : places) {
          OpenTensor& open = open_[place];
          if (!open.elements.contains(i)) continue;
          const double ratio = bound.ratio(open.values->at(i));
          if (ratio <= 1) {
            count(bound, open.result->coverage);
            open.result->comparison.add(i, ratio);
            open.result->sharpness.add(i, bound, open.values->at(i));
            continue;
          }
          suspects[place].add(i);
          open.rejected.offer({ratio, i});
          if (kept == nullptr && is_worth_keeping) kept = &solver_.kept(phase_, id);
        }
        if (kept != nullptr) kept->set(i, bound.estimate);
      };
    });
    for (std::size_t place = 0; place < open_.size(); ++place)
      open_[place].elements = std::move(suspects[place]);
  }

  void judge_thoroughly() {
    const Selection suspects = selection_of(open_);
    std::vector<ElementDetail> worst(open_.size());
    solver_.run_thorough(phase_, suspects, [&](TensorId id) {
      return [&, places = places_of(id)](Index i, const ElementDetail& detail) {
        for (const std::size_t place : places) {
          if (!open_[place].elements.contains(i)) continue;
          TensorResult& result = *open_[place].result;
          const double ratio = detail.bound.ratio(open_[place].values->at(i));
          result.comparison.add(i, ratio);
          if (ratio > 1) result.wrong_elements.add(i);
          if (ratio <= 1) result.sharpness.add(i, detail.bound, open_[place].values->at(i));
          if (result.comparison.worst == i) worst[place] = detail;
          count(detail.bound, result.coverage);
        }
      };
    });
    for (const auto& [id, elements] : suspects) keep_if_wrong(id, worst);
  }

  /// A pass must not claim the power of bounds that could not have convicted.
  void confirm_sharpness() {
    if (!may_overstate_sharpness(solver_.inputs_)) return;
    std::vector<ElementRef> sharpest;
    std::vector<Sharpness*> owners;
    for (const OpenTensor& open : open_) {
      TensorResult& result = *open.result;
      if (result.is_wrong() || result.sharpness.largest_ratio == 0) continue;
      sharpest.push_back({phase_, open.tensor, result.sharpness.sharpest});
      owners.push_back(&result.sharpness);
    }
    for (std::size_t k = 0; const ElementDetail& detail : solver_.details(sharpest))
      owners[k++]->confirm(detail.bound);
  }

  /// Only a wrong tensor is explained, so only its bounds and its worst element are worth keeping.
  void keep_if_wrong(TensorId id, const std::vector<ElementDetail>& worst) {
    bool is_wrong = false;
    for (const std::size_t place : places_of(id)) {
      const TensorResult& result = *open_[place].result;
      if (result.is_wrong() && !result.suspects)
        solver_.details_[{phase_, id, result.comparison.worst}] = worst[place];
      is_wrong |= result.is_wrong();
    }
    if (!is_wrong) solver_.kept_.erase({phase_, id});
  }

  /// Several contexts may have given the same tensor.
  std::vector<std::size_t> places_of(TensorId id) const {
    std::vector<std::size_t> places;
    for (std::size_t place = 0; place < open_.size(); ++place) {
      if (open_[place].tensor == id) places.push_back(place);
    }
    return places;
  }

  Solver& solver_;
  Phase phase_;
  std::vector<OpenTensor> open_;
};

void Solver::test_blunt_tensors(Phase phase, std::vector<OpenTensor> tensors) const {
  std::erase_if(tensors, [&](const OpenTensor& open) {
    const Sharpness& sharpness = open.result->sharpness;
    // Codes that lie far apart are blunt only by their steps.
    if (open.result->is_wrong() || !sharpness.is_blunt() || is_code(dtypes_[open.tensor]))
      return true;
    // It would take minutes, and among so many elements some are sharp.
    return effort(open.tensor).is_dear() && sharpness.largest_ratio >= Sharpness::sharp_ratio;
  });
  for (OpenTensor& open : tensors) {
    // A sample saves nothing where the tensors that lead to it must be simulated too.
    const bool reads_given =
        std::ranges::all_of(program_.producer(open.tensor).reads,
                            [&](TensorId id) { return inputs_.given[id] != nullptr; });
    const ElementSet& judged = open.result->judged;
    open.elements = reads_given && effort(open.tensor).is_large(judged.count())
                        ? effort(open.tensor).typical_of(judged)
                        : judged;
  }
  test_as_wholes(inputs_, dtypes_, phase, tensors);
}

std::vector<TensorResult> Solver::judge(std::span<const Observed> observed) {
  std::vector<TensorResult> results(observed.size());
  for (const Phase phase : program_.phases()) Judging(*this, phase, observed, results).run();
  return results;
}

bool Solver::rejects_any(std::span<const Observed> observed) {
  std::vector<TensorResult> results(observed.size());
  return std::ranges::any_of(program_.phases(), [&](Phase phase) {
    return Judging(*this, phase, observed, results).rejects_any();
  });
}

std::vector<bool> Solver::find_wrong(std::span<const Observed> observed) {
  std::vector<TensorId> tensors;
  for (const Observed& one : observed) tensors.push_back(one.tensor);
  std::vector<TensorResult> quick(observed.size());
  run_quick(Phase::train, select_all(program_, tensors), [&](TensorId id) {
    std::vector<std::size_t> places;
    for (std::size_t o = 0; o < observed.size(); ++o) {
      if (tensors[o] == id) places.push_back(o);
    }
    return [&, places](Index i, const Bound& bound) {
      for (const std::size_t o : places) {
        quick[o].comparison.add(i, bound.ratio(observed[o].values->at(i)));
        quick[o].sharpness.add(i, bound, observed[o].values->at(i));
      }
    };
  });

  std::vector<ElementRef> worst;
  for (std::size_t o = 0; o < observed.size(); ++o) {
    if (quick[o].is_wrong()) worst.push_back({Phase::train, tensors[o], quick[o].comparison.worst});
  }
  details(worst);

  std::vector<bool> wrong(observed.size());
  std::vector<Observed> doubtful;
  std::vector<std::size_t> places;
  for (std::size_t o = 0; o < observed.size(); ++o) {
    const Index element = quick[o].comparison.worst;
    wrong[o] =
        quick[o].is_wrong() &&
        detail({Phase::train, tensors[o], element}).bound.ratio(observed[o].values->at(element)) >
            1;
    // Where the worst element is accepted after all, another may not be, nor the whole.
    if (wrong[o] || !(quick[o].is_wrong() || quick[o].sharpness.is_blunt())) continue;
    doubtful.push_back(observed[o]);
    places.push_back(o);
  }
  for (std::size_t d = 0; const TensorResult& result : judge(doubtful))
    wrong[places[d++]] = result.is_wrong();
  return wrong;
}

// For explanations

std::vector<ElementDetail> Solver::details(std::span<const ElementRef> elements) {
  std::vector<ElementRef> unknown;
  std::ranges::copy_if(elements, std::back_inserter(unknown), [&](const ElementRef& element) {
    return !details_.contains(in_phase_for_bounds(element));
  });
  for (const Phase phase : program_.phases()) {
    for_each_detail(phase, select(phase, unknown),
                    [&](const ElementRef& element, const ElementDetail& detail) {
                      details_[element] = detail;
                    });
  }

  std::vector<ElementDetail> found;
  for (const ElementRef& element : elements)
    found.push_back(details_.at(in_phase_for_bounds(element)));
  return found;
}

void Solver::for_each_detail(
    Phase phase, const Selection& selection,
    const std::function<void(const ElementRef&, const ElementDetail&)>& visit) {
  run_thorough(phase, selection, [&](TensorId id) {
    return [&, id](Index i, const ElementDetail& detail) { visit({phase, id, i}, detail); };
  });
}

std::vector<reference::Estimate> Solver::estimates(std::span<const ElementRef> elements) {
  std::map<ElementRef, reference::Estimate> derived;
  for (const Phase phase : program_.phases()) {
    run_quick(phase, select(phase, elements), [&](TensorId id) {
      return [&, id](Index i, const Bound& bound) { derived[{phase, id, i}] = bound.estimate; };
    });
  }

  std::vector<reference::Estimate> found;
  for (const ElementRef& element : elements)
    found.push_back(derived.at(in_phase_for_bounds(element)));
  return found;
}

const TensorBounds& Solver::bounds(Phase phase, TensorId tensor, const ElementSet& elements) {
  prepare_bounds(phase, {{tensor, elements}});
  return kept(program_.phase_for_bounds(phase), tensor).bounds;
}

void Solver::prepare_bounds(Phase phase, const Selection& selection) {
  phase = program_.phase_for_bounds(phase);
  Selection missing;
  for (const auto& [id, elements] : selection) {
    if (ElementSet rest = elements.without(kept(phase, id).known); !rest.is_empty())
      missing[id] = std::move(rest);
  }
  keep_quick_bounds(phase, missing);
}

TensorBounds Solver::rough_bounds(Phase phase, TensorId tensor, const ElementSet& elements) {
  if (!effort(tensor).is_many(elements.count())) return bounds(phase, tensor, elements);
  phase = program_.phase_for_bounds(phase);
  TensorBounds rough = empty_bounds(tensor);
  const ElementSet unsure =
      screen_estimates(inputs_, dtypes_, phase, tensor, elements, rough.estimates);
  if (unsure.is_empty()) return rough;
  run_quick(phase, {{tensor, unsure}}, [&](TensorId /*id*/) {
    return [&](Index i, const Bound& bound) { rough.estimates.set(i, bound.estimate); };
  });
  return rough;
}

void Solver::find_ties(const Selection& gradients, const OnTie& on_tie) {
  keep_quick_bounds(Phase::train, gradients, on_tie);
}

void Solver::keep_quick_bounds(Phase phase, const Selection& selection, const OnTie& on_tie) {
  const auto keep = [&](TensorId id) {
    return
        [&table = kept(phase, id)](Index i, const Bound& bound) { table.set(i, bound.estimate); };
  };
  run_quick(phase, selection, keep, on_tie);
}

TensorBounds Solver::empty_bounds(TensorId tensor) const {
  return {{size(tensor), dtypes_[tensor]},
          dtypes_[tensor],
          initial_gradient(inputs_, tensor),
          inputs_.precision.rounds_stochastically_to(dtypes_[tensor])};
}

auto Solver::kept(Phase phase, TensorId tensor) -> KeptBounds& {
  if (const auto found = kept_.find({phase, tensor}); found != kept_.end()) return found->second;
  KeptBounds fresh{empty_bounds(tensor), ElementSet(size(tensor))};
  return kept_.emplace(std::pair(phase, tensor), std::move(fresh)).first->second;
}

Selection Solver::select(Phase phase, std::span<const ElementRef> elements) const {
  Selection selection;
  for (const auto& [its_phase, tensor, element] : elements) {
    if (program_.phase_for_bounds(its_phase) == phase)
      selection.try_emplace(tensor, size(tensor)).first->second.add(element);
  }
  return selection;
}

ElementRef Solver::in_phase_for_bounds(ElementRef element) const {
  element.phase = program_.phase_for_bounds(element.phase);
  return element;
}

}  // namespace consistency
