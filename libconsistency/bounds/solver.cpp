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

/// Whether every element was judged, and not just a selection, and none was wrong.
bool is_accepted_in_full(const OpenTensor& open) {
  return open.result->coverage.elements == open.values->size() && !open.result->is_wrong();
}

bool computes_in_f64(const BoundInputs& inputs) {
  return std::ranges::any_of(inputs.program->nodes, [&](const Node& node) {
    return arithmetic_of(node, inputs.precision).accumulate == DType::f64;
  });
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
  Judging(Solver& solver, Phase phase) : solver_(solver), phase_(phase) {}

  void add(const Observed& observed, TensorResult& result) {
    const Index size = observed.values->size();
    result.wrong_elements = ElementSet(size);
    open_.push_back({observed.tensor, observed.values,
                     observed.elements != nullptr ? *observed.elements : ElementSet::all(size),
                     &result});
  }

  void run() {
    if (open_.empty()) return;
    solver_.consulted_ |= screen(solver_.inputs_, solver_.dtypes_, phase_, open_);
    judge_quickly();
    judge_thoroughly();
    confirm_sharpness();
    solver_.test_blunt_tensors(phase_, std::move(open_));
  }

 private:
  void judge_quickly() {
    std::vector<ElementSet> suspects;
    for (const OpenTensor& open : open_) suspects.emplace_back(open.values->size());
    // Bounds are kept from a tensor's first suspect on, so a run that passes keeps none.
    std::map<TensorId, KeptBounds*> keeping;
    solver_.run_quick(phase_, selection_of(open_), [&](TensorId id) {
      return [&, id, places = places_of(id), &kept = keeping[id]](Index i, const Bound& bound) {
        for (const std::size_t place : places) {
          const OpenTensor& open = open_[place];
          if (!open.elements.contains(i)) continue;
          count(bound, open.result->coverage);
          if (const double ratio = bound.ratio(open.values->at(i)); ratio <= 1) {
            open.result->comparison.add(i, ratio);
            open.result->sharpness.add(i, bound, open.values->at(i));
            continue;
          }
          suspects[place].add(i);
          if (kept == nullptr) kept = &solver_.kept(phase_, id);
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
          if (detail.bound.is_undecidable()) ++result.coverage.undecidable;
        }
      };
    });
    for (const auto& [id, elements] : suspects) keep_if_wrong(id, worst);
  }

  /// In 16-bit arithmetic roundings drift, and the thorough pass can be many times wider than the
  /// quick one. A pass must not claim the quick one's power.
  void confirm_sharpness() {
    if (!is_narrower(solver_.inputs_.precision.accumulate, DType::f32)) return;
    std::vector<ElementRef> sharpest;
    std::vector<Sharpness*> owners;
    for (const OpenTensor& open : open_) {
      TensorResult& result = *open.result;
      if (!is_accepted_in_full(open) || result.sharpness.largest_ratio == 0) continue;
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
      if (result.is_wrong()) solver_.details_[{phase_, id, result.comparison.worst}] = worst[place];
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
  std::erase_if(tensors, [](const OpenTensor& open) {
    return !is_accepted_in_full(open) || !open.result->sharpness.is_blunt();
  });
  test_as_wholes(inputs_, dtypes_, phase, tensors);
}

std::vector<TensorResult> Solver::judge(std::span<const Observed> observed) {
  std::vector<TensorResult> results(observed.size());
  for (const Phase phase : program_.phases()) {
    Judging judging(*this, phase);
    for (std::size_t o = 0; o < observed.size(); ++o) {
      if (program_.phase_for_bounds(observed[o].phase) == phase)
        judging.add(observed[o], results[o]);
    }
    judging.run();
  }
  return results;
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

const TensorBounds& Solver::bounds(Phase phase, TensorId tensor) {
  const ElementRef any = in_phase_for_bounds({phase, tensor, 0});
  prepare_bounds({&any, 1});
  return kept(any.phase, tensor).bounds;
}

void Solver::prepare_bounds(std::span<const ElementRef> elements) {
  for (const Phase phase : program_.phases()) {
    Selection missing;
    for (const ElementRef& element : elements) {
      if (program_.phase_for_bounds(element.phase) != phase) continue;
      const ElementSet& known = kept(phase, element.tensor).known;
      if (!known.is_all()) missing[element.tensor] = known.complement();
    }
    keep_quick_bounds(phase, missing);
  }
}

void Solver::find_ties(const Step& step, const OnTie& on_tie) {
  keep_quick_bounds(Phase::train, select_all(program_, step.writes), on_tie);
}

void Solver::keep_quick_bounds(Phase phase, const Selection& selection, const OnTie& on_tie) {
  const auto keep = [&](TensorId id) {
    return
        [&table = kept(phase, id)](Index i, const Bound& bound) { table.set(i, bound.estimate); };
  };
  run_quick(phase, selection, keep, on_tie);
}

auto Solver::kept(Phase phase, TensorId tensor) -> KeptBounds& {
  if (const auto found = kept_.find({phase, tensor}); found != kept_.end()) return found->second;
  KeptBounds fresh{{{size(tensor), dtypes_[tensor]},
                    dtypes_[tensor],
                    initial_gradient(inputs_, tensor),
                    inputs_.precision.rounds_stochastically_to(dtypes_[tensor])},
                   ElementSet(size(tensor))};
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
