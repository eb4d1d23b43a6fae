#include "libconsistency/hunt/narrowing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace consistency::hunt {
namespace {

/// The changes with one fewer, in each way.
std::vector<Changes> simpler_than(const Changes& changes) {
  std::vector<Changes> simpler;
  for (const auto& [tensor, layout] : changes.layouts)
    simpler.emplace_back(changes).layouts.erase(tensor);
  for (const auto& [tensor, special] : changes.specials)
    simpler.emplace_back(changes).specials.erase(tensor);
  if (changes.has_edges) simpler.emplace_back(changes).has_edges = false;
  if (changes.has_dirty_buffers) simpler.emplace_back(changes).has_dirty_buffers = false;
  return simpler;
}

Kind kind_of(const Changes& changes, bool has_rules) {
  if (changes.has_dirty_buffers) return Kind::state;
  if (!changes.layouts.empty()) return Kind::layouts;
  return changes == Changes() && has_rules ? Kind::shapes : Kind::values;
}

/// Holds the smallest failing trial so far.
class Narrower {
 public:
  Narrower(TrialRunner& runner, Trial failing, const Trial& baseline)
      : runner_(runner), best_(std::move(failing)), baseline_(baseline) {}

  const Trial& best() const { return best_; }

  /// Takes away each change and size that the failure does not need.
  void isolate() {
    for (bool has_shed = true; has_shed;) {
      has_shed = std::ranges::any_of(simpler_than(best_.changes), [&](const Changes& changes) {
        return accept({best_.sizes, best_.seed, changes});
      });
    }
    for (std::size_t d = 0; d < best_.sizes.size(); ++d) {
      const Trial reset = best_.with_size(d, baseline_.sizes[d]);
      if (reset != best_ && !accept(reset) && (fails(reset) == false || is_longest(d)))
        needed_.insert(d);
    }
  }

  /// Shortens the dimensions that do not matter, where that meets no other bug.
  void shrink() {
    for (std::size_t d = 0; d < best_.sizes.size(); ++d) {
      const Index step = runner_.base().dimensions()[d].step;
      for (Index steps = 1; !needed_.contains(d) && steps * step < best_.sizes[d];
           steps += std::max<Index>(steps - 1, 1)) {
        const Trial shorter = best_.with_size(d, steps * step);
        if (fails(shorter) == true &&
            (shorter == control_of(shorter) || fails(control_of(shorter)) != true))
          best_ = shorter;
      }
    }
  }

  std::map<std::size_t, Rule> find_rules() {
    std::map<std::size_t, Rule> rules;
    for (const std::size_t d : needed_) {
      const Rule rule = find_rule(best_.sizes[d], runner_.base().dimensions()[d].step,
                                  [&](Index size) { return fails(best_.with_size(d, size)); });
      best_.sizes[d] = rule.low;
      rules.emplace(d, rule);
    }
    return rules;
  }

 private:
  std::optional<bool> fails(const Trial& trial) {
    if (!runner_.has_run(trial) && runner_.is_out_of_time(/*overtime=*/true)) return {};
    const Outcome& outcome = runner_.outcome_of(trial);
    return outcome.has_failed() || outcome.has_passed() ? std::optional(outcome.has_failed())
                                                        : std::nullopt;
  }

  bool accept(const Trial& trial) {
    if (fails(trial) != true) return false;
    best_ = trial;
    return true;
  }

  bool is_longest(std::size_t d) const { return best_.sizes[d] == std::ranges::max(best_.sizes); }

  /// The trial without its trigger.
  Trial control_of(Trial trial) const {
    for (const std::size_t d : needed_) trial.sizes[d] = baseline_.sizes[d];
    trial.changes = {};
    return trial;
  }

  TrialRunner& runner_;
  Trial best_;
  const Trial& baseline_;
  std::set<std::size_t> needed_;
};

/// For a trial that passes in a new process: the fewest earlier ones after which it fails.
Reproducer reproducer_of_state(TrialRunner& runner, std::vector<Trial> history,
                               ReportExtras extras) {
  const Trial failing = history.back();
  std::vector<std::vector<Trial>> runs{{failing, failing}};
  if (history.size() > 1)
    runs.insert(runs.begin(), {{history.front(), failing}, {history.end()[-2], failing}});
  runs.push_back(std::move(history));
  Reproducer reproducer{Kind::state, {failing}};
  for (std::vector<Trial>& run : runs) {
    if (!runner.run_afresh(run, extras).has_failed()) continue;
    reproducer.trials = std::move(run);
    reproducer.report = runner.last_report();
    break;
  }
  runner.isolate_trials();
  return reproducer;
}

}  // namespace

bool Reproducer::accounts_for(const Trial& trial) const {
  const Trial& own = trials.back();
  const Changes& changes = trial.changes;
  const auto has_layout = [&](const auto& needed) {
    const auto found = changes.layouts.find(needed.first);
    return found != changes.layouts.end() &&
           (found->second == needed.second || std::ranges::count(other_layouts, found->second) > 0);
  };
  const auto has_special = [&](const auto& needed) {
    const auto found = changes.specials.find(needed.first);
    return found != changes.specials.end() && family_of(found->second) == family_of(needed.second);
  };
  const auto has_size = [&](const auto& rule) {
    return rule.second.holds(trial.sizes[rule.first]);
  };
  if (own.changes == Changes() && rules.empty())
    return kind == Kind::values && changes == Changes();
  return std::ranges::all_of(own.changes.layouts, has_layout) &&
         std::ranges::all_of(own.changes.specials, has_special) &&
         std::ranges::all_of(rules, has_size) && (!own.changes.has_edges || changes.has_edges) &&
         (!own.changes.has_dirty_buffers || changes.has_dirty_buffers) && trials.size() == 1;
}

bool Reproducer::absorbs(const Trial& trial, const Trial& baseline) {
  const Changes& own = trials.back().changes;
  const auto laid_out_alone = [](const Changes& changes) {
    return changes.layouts.size() == 1 && changes == Changes{changes.layouts}
               ? changes.layouts.begin()->first
               : "";
  };
  if (rules.empty() && trial.sizes == baseline.sizes && !laid_out_alone(own).empty() &&
      laid_out_alone(own) == laid_out_alone(trial.changes)) {
    other_layouts.push_back(trial.changes.layouts.begin()->second);
    return true;
  }
  const auto empty = std::ranges::find(trial.sizes, 0);
  if (own != Changes() || rules.size() != 1 || rules.begin()->second.low != 0 ||
      empty == trial.sizes.end())
    return false;
  other_empties.push_back(empty - trial.sizes.begin());
  return true;
}

std::string Reproducer::rule_text(const BaseCase& base) const {
  if (!statement.empty()) return statement;
  const Trial& own = trials.back();
  if (trials.size() > 2)
    return fmt::format("fails after {} in the same process",
                       counted(trials.size() - 1, "other input"));
  if (trials.size() == 2) {
    return fmt::format("fails after a call on {}, in the same process",
                       trials.front() == own               ? "the same inputs"
                       : trials.front().sizes == own.sizes ? "other values of the same shapes"
                                                           : base.shapes_text(trials.front()));
  }
  Names clauses = clauses_of(own.changes, own.seed);
  if (!other_layouts.empty()) {
    Names all{clauses.front()};
    for (const Layout layout : other_layouts) all.push_back(adjective_of(layout));
    clauses.front() = listed(all, "or");
  }
  for (const auto& [d, rule] : rules) {
    Names axes{base.dimensions()[d].name()};
    for (const std::size_t other : other_empties) axes.push_back(base.dimensions()[other].name());
    clauses.push_back(listed(axes, "or") + " " + rule.text());
  }
  if (!clauses.empty()) return fmt::format("fails where {}", fmt::join(clauses, ", and "));
  return kind == Kind::state ? "failed once, and not again on the same inputs"
                             : "fails on some seeds";
}

std::optional<Reproducer> narrow_down(TrialRunner& runner, const Trial& failing,
                                      const Trial& baseline, std::span<const Reproducer> known) {
  const ReportExtras extras = runner.options().sweep.extras;
  const auto is_known = [&](const Trial& trial) {
    return std::ranges::any_of(
        known, [&](const Reproducer& reproducer) { return reproducer.accounts_for(trial); });
  };
  const CaseReport first_report = runner.last_report();
  if (std::vector<Trial> history = runner.history();
      !runner.run_afresh({&failing, 1}, extras).has_failed()) {
    Reproducer reproducer = reproducer_of_state(runner, std::move(history), extras);
    if (reproducer.report.contexts.empty()) reproducer.report = first_report;
    return reproducer;
  }
  Reproducer reproducer{.kind = Kind::shapes, .trials = {failing}, .report = runner.last_report()};

  Narrower narrower(runner, failing, baseline);
  narrower.isolate();
  if (is_known(narrower.best())) return {};
  narrower.shrink();
  reproducer.rules = narrower.find_rules();
  // State that the narrowing left may have made a smaller trial fail.
  if (narrower.best() != failing && runner.run_afresh({&narrower.best(), 1}, extras).has_failed()) {
    reproducer.trials = {narrower.best()};
    reproducer.report = runner.last_report();
  }
  reproducer.kind = kind_of(reproducer.trials.back().changes, !reproducer.rules.empty());
  return reproducer;
}

}  // namespace consistency::hunt
