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
        quarry_(spec.resized(options.seed), catalogue),
        range_(quarry_, catalogue, options),
        coverage_(quarry_),
        home_(quarry_.as_written(options.seed)),
        record_{options.seed} {}

  void run() {
    if (!settle_home()) return;
    range_.start_clock();
    Plan plan(quarry_, options_, home_, has_backward());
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
    record_.untried = plan.omissions();
    for (const auto& [kind, count] : plan.left())
      record_.untried.push_back(fmt::format("{} of {}: the hunt ended first",
                                            counted(count, "more trial"), name_of(kind)));
  }

  std::vector<Catch> catches(const std::string& program) {
    std::vector<Catch> all;
    for (Lead& lead : leads_) {
      lead.report.trigger = trigger_of(lead, program);
      all.push_back({std::move(lead.report), quarry_.realise(lead.trials.back())});
    }
    coverage_.write_to(record_);
    record_.findings = leads_.size();
    if (home_report_) all.push_back({std::move(*home_report_), {}});
    all.back().report.hunt = std::move(record_);
    return all;
  }

 private:
  bool must_stop() const {
    return range_.is_out_of_time() || leads_.size() >= most_findings ||
           record_.trials >= options_.trials.value_or(UINT64_MAX);
  }

  bool has_backward() const {
    const auto is_gradient = [](const std::string& name) { return name.ends_with(".grad"); };
    return std::ranges::any_of(home_report_.value().contexts, [&](const ContextReport& context) {
      return context.ran && std::ranges::count_if(context.missing, is_gradient) <
                                std::ssize(quarry_.spec().program.input_grads);
    });
  }

  /// Home is a light trial that passes, from which the others vary. False if there is none.
  bool settle_home() {
    const Trial written = home_;
    const Trial light = lightened(quarry_, written);
    Outcome outcome = range_.run_afresh({&written, 1}, options_.sweep.extras);
    if (outcome.verdict == Outcome::Verdict::too_large) {
      coverage_.add({Kind::shapes, written}, outcome, home_);
      home_ = light;
      outcome = range_.run_afresh({&light, 1}, options_.sweep.extras);
    }
    coverage_.add({Kind::shapes, home_}, outcome, home_);
    record_.trials = 1;
    home_report_ = range_.last_report();
    if (outcome.has_passed()) {
      // Such failures are counted in a note.
      if (outcome.differs_by_rounding) {
        home_report_->summary = {};
        home_report_->summary.runs = home_report_->summary.decided = 1;
      }
      if (light != home_ && !options_.skipped.contains(Kind::shapes) &&
          attempt({Kind::shapes, light}))
        home_ = light;
      return true;
    }
    record_.untried.emplace_back("all else: the spec must first pass as it is written");
    if (home_report_->summary.failed > 0) {
      leads_.push_back(
          {.kind = Kind::shapes, .trials = {home_}, .report = std::move(*home_report_)});
      home_report_.reset();
    } else if (home_report_->problems.empty()) {
      home_report_->problems.push_back({Problem::Kind::cannot_test,
                                        "the spec is too large to hunt in, and cannot be made "
                                        "smaller. Give it smaller shapes."});
    }
    return false;
  }

  /// Whether it passed.
  bool attempt(const PlannedTrial& planned) {
    const Trial& trial = planned.trial;
    ++record_.trials;
    if (std::ranges::any_of(leads_, [&](const Lead& lead) { return lead.accounts_for(trial); }))
      return false;
    // What narrowing saw fail has no history left, so it runs again.
    if (range_.has_run(trial) && range_.outcome_of(trial).has_failed()) range_.forget(trial);
    const Outcome outcome = range_.outcome_of(trial);
    coverage_.add(planned, outcome, home_);
    if (!outcome.has_failed()) return outcome.has_passed();
    if (std::ranges::any_of(leads_, [&](Lead& lead) { return lead.absorbs(trial, home_); }))
      return false;
    if (std::optional<Lead> lead = narrow_down(range_, trial, home_, leads_)) {
      const auto rule_of = [&](const Lead& one) { return one.rule_text(quarry_); };
      if (std::ranges::count(leads_, rule_of(*lead), rule_of) == 0)
        leads_.push_back(std::move(*lead));
    }
    return false;
  }

  void take_invariance() {
    const Invariance found = check_invariance(range_, home_);
    if (!found.compared.empty())
      record_.tried.push_back({name_of(Kind::invariance), found.runs, 0, found.compared});
    for (const Variance& variance : found.variances) {
      if (!variance.is_promised) {
        record_.notes.push_back(variance.text);
        continue;
      }
      Lead& lead = leads_.emplace_back(Lead{.kind = Kind::invariance,
                                            .trials = {home_},
                                            .broken_promise = "breaks a promise: " + variance.text,
                                            .report = home_report_.value()});
      SeedResult result;
      result.seed = home_.seed;
      result.add(variance.failure);
      lead.report.summary = {};
      lead.report.summary.add(std::move(result));
    }
    const Promises& promises = quarry_.spec().promises;
    if (found.compared.size() < (promises.is_batch_invariant ? 2U
                                 : promises.is_repeatable    ? 1U
                                                             : 0U))
      home_report_.value().problems.push_back(
          {Problem::Kind::undecided,
           "a promise was not tested: no run could be repeated, or no axis is a batch."});
  }

  Trigger trigger_of(const Lead& lead, const std::string& program) const {
    Json specs{.kind = Json::Kind::list};
    for (const Trial& trial : lead.trials) specs.items.push_back(quarry_.source_of(trial));
    const std::string text = (specs.items.size() == 1 ? specs.items.front() : specs).text();
    std::string options = lead.trials.size() > 1 ? "- --jobs 1" : "-";
    if (lead.kind == Kind::invariance)
      options = "hunt - --skip shapes --skip layouts --skip values --skip state";
    if (lead.report.sample > 0) options += fmt::format(" --sample {}", lead.report.sample);
    return {name_of(lead.kind), lead.rule_text(quarry_), quarry_.shapes_text(lead.trials.back()),
            text,
            fmt::format("printf %s {} | {} {}", shell_word(text), shell_word(program), options)};
  }

  const Options& options_;
  Quarry quarry_;
  Range range_;
  Coverage coverage_;
  Trial home_;
  std::optional<CaseReport> home_report_;  ///< None where home itself is a finding.
  std::vector<Lead> leads_;
  HuntRecord record_;
};

}  // namespace

std::vector<Catch> hunt(const Spec& spec, const Catalogue& catalogue, const Options& options,
                        const std::string& program) {
  if (std::ranges::count(spec.contexts, RecordedBackend::backend_name, &Context::backend) > 0)
    spec.source->find("contexts")
        ->fail("a recording cannot run on other inputs. Name the real context with --context.");
  Hunter hunter(spec, catalogue, options);
  hunter.run();
  return hunter.catches(program);
}

}  // namespace consistency::hunt
