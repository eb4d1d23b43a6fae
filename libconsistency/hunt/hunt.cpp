#include "libconsistency/hunt/hunt.hpp"

#include <fmt/format.h>

#include <utility>

#include "libconsistency/backend/recorded_backend.hpp"
#include "libconsistency/hunt/coverage.hpp"
#include "libconsistency/hunt/invariance.hpp"
#include "libconsistency/hunt/narrowing.hpp"

namespace consistency::hunt {
namespace {

constexpr std::size_t most_findings = 10;

class Hunter {
 public:
  Hunter(const Spec& spec, const Catalogue& catalogue, const Options& options)
      : options_(options),
        base_(spec.resized(options.seed), catalogue),
        runner_(base_, catalogue, options),
        coverage_(base_),
        baseline_(base_.as_written(options.seed)),
        record_{options.seed} {}

  void run() {
    if (!settle_baseline()) return;
    runner_.start_clock();
    Plan plan(base_, options_, baseline_, has_backward());
    bool has_checked_invariance = options_.skipped.contains(Kind::invariance);
    const auto check_invariance_once = [&] {
      if (!std::exchange(has_checked_invariance, true)) take_invariance();
    };
    while (!must_stop()) {
      const std::optional<PlannedTrial> planned = plan.next();
      if (!planned) break;
      attempt(*planned);
      // Early, but after the trials of state, whose failures would look like variance.
      if (record_.trials == 50) check_invariance_once();
    }
    check_invariance_once();
    std::ranges::copy(plan.omissions(), std::back_inserter(record_.untried));
    for (const auto& [kind, count] : plan.left())
      record_.untried.push_back(fmt::format("{} of {}: the hunt ended first",
                                            counted(count, "more trial"), name_of(kind)));
  }

  std::vector<Result> results(const std::string& program) {
    std::vector<Result> all;
    for (Reproducer& reproducer : found_) {
      reproducer.report.trigger = trigger_of(reproducer, program);
      all.push_back({std::move(reproducer.report), base_.realise(reproducer.trials.back())});
    }
    coverage_.write_to(record_);
    record_.findings = found_.size();
    if (baseline_report_) all.push_back({std::move(*baseline_report_), {}});
    all.back().report.hunt = std::move(record_);
    return all;
  }

 private:
  bool must_stop() const {
    return runner_.is_out_of_time() || found_.size() >= most_findings ||
           record_.trials >= options_.trials.value_or(UINT64_MAX);
  }

  bool has_backward() const {
    const auto is_gradient = [](const std::string& name) { return name.ends_with(".grad"); };
    return std::ranges::any_of(
        baseline_report_.value().contexts, [&](const ContextReport& context) {
          return context.ran && std::ranges::count_if(context.missing, is_gradient) <
                                    std::ssize(base_.spec().program.input_grads);
        });
  }

  /// The baseline is a light trial that passes, from which the others vary. False if there is none.
  bool settle_baseline() {
    const Trial written = baseline_;
    const Trial light = lightened(base_, written);
    Outcome outcome = runner_.run_afresh({&written, 1}, options_.sweep.extras);
    if (outcome.verdict == Outcome::Verdict::too_large) {
      record_.untried.emplace_back(
          "the spec's own shapes, which are large: check those with a plain run");
      baseline_ = light;
      outcome = runner_.run_afresh({&light, 1}, options_.sweep.extras);
    }
    coverage_.add({Kind::shapes, baseline_}, outcome, baseline_);
    record_.trials = 1;
    baseline_report_ = runner_.last_report();
    if (outcome.has_passed()) {
      // Such failures are counted in a note.
      if (outcome.differs_by_rounding) {
        baseline_report_->known_failures = baseline_report_->absent_failures();
        baseline_report_->summary = {};
        baseline_report_->summary.runs = baseline_report_->summary.decided = 1;
      }
      if (light != baseline_ && !options_.skipped.contains(Kind::shapes) &&
          attempt({Kind::shapes, light}))
        baseline_ = light;
      return true;
    }
    record_.untried.emplace_back("all else: the spec must first pass as it is written");
    if (baseline_report_->summary.failed > 0) {
      found_.push_back({.kind = Kind::shapes,
                        .trials = {baseline_},
                        .statement = baseline_ == written ? "fails as it is written"
                                                          : "fails at the first, smaller shapes",
                        .report = std::move(*baseline_report_)});
      baseline_report_.reset();
    } else if (baseline_report_->problems.empty()) {
      baseline_report_->problems.push_back({Problem::Kind::cannot_test,
                                            "the spec is too large to hunt in, and cannot be made "
                                            "smaller. Give it smaller shapes."});
    }
    return false;
  }

  /// Whether it passed.
  bool attempt(const PlannedTrial& planned) {
    const Trial& trial = planned.trial;
    ++record_.trials;
    if (std::ranges::any_of(
            found_, [&](const Reproducer& reproducer) { return reproducer.accounts_for(trial); }))
      return false;
    // What narrowing saw fail has no history left, so it runs again.
    if (runner_.has_run(trial) && runner_.outcome_of(trial).has_failed()) runner_.forget(trial);
    const Outcome outcome = runner_.outcome_of(trial);
    coverage_.add(planned, outcome, baseline_);
    if (!outcome.has_failed()) return outcome.has_passed();
    if (std::ranges::any_of(
            found_, [&](Reproducer& reproducer) { return reproducer.absorbs(trial, baseline_); }))
      return false;
    if (std::optional<Reproducer> reproducer = narrow_down(runner_, trial, baseline_, found_)) {
      const auto rule_of = [&](const Reproducer& one) { return one.rule_text(base_); };
      if (std::ranges::count(found_, rule_of(*reproducer), rule_of) == 0)
        found_.push_back(std::move(*reproducer));
    }
    return false;
  }

  void take_invariance() {
    const Invariance found = check_invariance(runner_, baseline_);
    if (found.compared.empty()) {
      record_.untried.emplace_back("invariance: the hunt ended first");
    } else {
      record_.tried.push_back({name_of(Kind::invariance), found.runs, 0, found.compared});
    }
    for (const Variance& variance : found.variances) {
      if (!variance.is_promised) {
        record_.notes.push_back(variance.text);
        continue;
      }
      Reproducer& reproducer =
          found_.emplace_back(Reproducer{.kind = Kind::invariance,
                                         .trials = {baseline_},
                                         .statement = "breaks a promise: " + variance.text,
                                         .report = baseline_report_.value()});
      SeedResult result;
      result.seed = baseline_.seed;
      result.add(variance.failure);
      reproducer.report.summary = {};
      reproducer.report.summary.add(std::move(result));
    }
    const Promises& promises = base_.spec().promises;
    if ((promises.is_repeatable && found.compared.empty()) ||
        (promises.is_batch_invariant && !found.has_batches))
      baseline_report_.value().problems.push_back(
          {Problem::Kind::undecided,
           "a promise was not tested: no run could be repeated, or no axis is a batch."});
  }

  Trigger trigger_of(const Reproducer& reproducer, const std::string& program) const {
    Json specs{.kind = Json::Kind::list};
    for (const Trial& trial : reproducer.trials) specs.items.push_back(base_.source_of(trial));
    const std::string text = (specs.items.size() == 1 ? specs.items.front() : specs).text();
    std::string options = reproducer.trials.size() > 1 ? "- --jobs 1" : "-";
    if (reproducer.kind == Kind::invariance)
      options = "hunt - --skip shapes --skip layouts --skip values --skip state";
    if (reproducer.report.repeats > 1)
      options += fmt::format(" --repeat {}", reproducer.report.repeats);
    if (reproducer.report.sample > 0)
      options += fmt::format(" --sample {}", reproducer.report.sample);
    return {name_of(reproducer.kind), reproducer.rule_text(base_),
            base_.shapes_text(reproducer.trials.back()), text,
            fmt::format("printf %s {} | {} {}", shell_word(text), shell_word(program), options)};
  }

  const Options& options_;
  BaseCase base_;
  TrialRunner runner_;
  Coverage coverage_;
  Trial baseline_;
  std::optional<CaseReport> baseline_report_;  ///< None where the baseline itself is a finding.
  std::vector<Reproducer> found_;
  HuntRecord record_;
};

}  // namespace

std::vector<Result> hunt(const Spec& spec, const Catalogue& catalogue, const Options& options,
                         const std::string& program) {
  if (std::ranges::count(spec.contexts, RecordedBackend::backend_name, &Context::backend) > 0)
    spec.source->find("contexts")
        ->fail("a recording cannot run on other inputs. Name the real context with --context.");
  Hunter hunter(spec, catalogue, options);
  hunter.run();
  return hunter.results(program);
}

}  // namespace consistency::hunt
