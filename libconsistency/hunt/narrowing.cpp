#include "libconsistency/hunt/narrowing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace consistency::hunt {
namespace {

/// The twists with one fewer, in each way.
std::vector<Twists> simpler_than(const Twists& twists) {
  std::vector<Twists> simpler;
  for (const auto& [tensor, layout] : twists.layouts)
    simpler.emplace_back(twists).layouts.erase(tensor);
  for (const auto& [tensor, special] : twists.specials)
    simpler.emplace_back(twists).specials.erase(tensor);
  if (twists.has_edges) simpler.emplace_back(twists).has_edges = false;
  if (twists.has_dirty_buffers) simpler.emplace_back(twists).has_dirty_buffers = false;
  return simpler;
}

Kind kind_of(const Twists& twists, bool has_rules) {
  if (twists.has_dirty_buffers) return Kind::state;
  if (!twists.layouts.empty()) return Kind::layouts;
  return twists == Twists() && has_rules ? Kind::shapes : Kind::values;
}

/// Holds the smallest failing trial so far.
class Narrower {
 public:
  Narrower(Range& range, Trial failing, const Trial& home)
      : range_(range), best_(std::move(failing)), home_(home) {}

  const Trial& best() const { return best_; }

  /// Takes away each twist and size that the failure does not need.
  void isolate() {
    for (bool has_shed = true; has_shed;) {
      has_shed = std::ranges::any_of(simpler_than(best_.twists), [&](const Twists& twists) {
        return accept({best_.sizes, best_.seed, twists});
      });
    }
    for (std::size_t d = 0; d < best_.sizes.size(); ++d) {
      const Trial reset = best_.with_size(d, home_.sizes[d]);
      if (reset != best_ && !accept(reset) && (fails(reset) == false || is_longest(d)))
        needed_.insert(d);
    }
  }

  /// Shortens the dimensions that do not matter, where that meets no other bug.
  void shrink() {
    for (std::size_t d = 0; d < best_.sizes.size(); ++d) {
      const Index step = range_.quarry().dimensions()[d].step;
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
      const Rule rule = find_rule(best_.sizes[d], range_.quarry().dimensions()[d].step,
                                  [&](Index size) { return fails(best_.with_size(d, size)); });
      best_.sizes[d] = rule.low;
      rules.emplace(d, rule);
    }
    return rules;
  }

 private:
  std::optional<bool> fails(const Trial& trial) {
    if (!range_.has_run(trial) && range_.is_out_of_time(/*overtime=*/true)) return {};
    const Outcome& outcome = range_.outcome_of(trial);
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
    for (const std::size_t d : needed_) trial.sizes[d] = home_.sizes[d];
    trial.twists = {};
    return trial;
  }

  Range& range_;
  Trial best_;
  const Trial& home_;
  std::set<std::size_t> needed_;
};

/// For a trial that passes in a new process: the fewest earlier ones after which it fails.
Lead state_lead(Range& range, std::vector<Trial> history, ReportExtras extras) {
  const Trial failing = history.back();
  std::vector<std::vector<Trial>> runs{{failing, failing}};
  if (history.size() > 1)
    runs.insert(runs.begin(), {{history.front(), failing}, {history.end()[-2], failing}});
  runs.push_back(std::move(history));
  Lead lead{Kind::state, {failing}};
  for (std::vector<Trial>& run : runs) {
    if (!range.run_afresh(run, extras).has_failed()) continue;
    lead.trials = std::move(run);
    lead.report = range.last_report();
    break;
  }
  range.isolate_trials();
  return lead;
}

}  // namespace

bool Lead::accounts_for(const Trial& trial) const {
  const Trial& own = trials.back();
  const Twists& twists = trial.twists;
  const auto has_layout = [&](const auto& needed) {
    const auto found = twists.layouts.find(needed.first);
    return found != twists.layouts.end() &&
           (found->second == needed.second || std::ranges::count(other_layouts, found->second) > 0);
  };
  const auto has_special = [&](const auto& needed) {
    const auto found = twists.specials.find(needed.first);
    return found != twists.specials.end() && family_of(found->second) == family_of(needed.second);
  };
  const auto has_size = [&](const auto& rule) {
    return rule.second.holds(trial.sizes[rule.first]);
  };
  if (own.twists == Twists() && rules.empty()) return kind == Kind::values && twists == Twists();
  return std::ranges::all_of(own.twists.layouts, has_layout) &&
         std::ranges::all_of(own.twists.specials, has_special) &&
         std::ranges::all_of(rules, has_size) && (!own.twists.has_edges || twists.has_edges) &&
         (!own.twists.has_dirty_buffers || twists.has_dirty_buffers) && trials.size() == 1;
}

bool Lead::absorbs(const Trial& trial, const Trial& home) {
  const Twists& own = trials.back().twists;
  const auto laid_out_alone = [](const Twists& twists) {
    return twists.layouts.size() == 1 && twists == Twists{twists.layouts}
               ? twists.layouts.begin()->first
               : "";
  };
  if (rules.empty() && trial.sizes == home.sizes && !laid_out_alone(own).empty() &&
      laid_out_alone(own) == laid_out_alone(trial.twists)) {
    other_layouts.push_back(trial.twists.layouts.begin()->second);
    return true;
  }
  const auto empty = std::ranges::find(trial.sizes, 0);
  if (own != Twists() || rules.size() != 1 || rules.begin()->second.low != 0 ||
      empty == trial.sizes.end())
    return false;
  other_empties.push_back(empty - trial.sizes.begin());
  return true;
}

std::string Lead::rule_text(const Quarry& quarry) const {
  if (!broken_promise.empty()) return broken_promise;
  const Trial& own = trials.back();
  if (trials.size() > 2)
    return fmt::format("fails after {} in the same process",
                       counted(trials.size() - 1, "other input"));
  if (trials.size() == 2) {
    return fmt::format("fails after a call on {}, in the same process",
                       trials.front() == own               ? "the same inputs"
                       : trials.front().sizes == own.sizes ? "other values of the same shapes"
                                                           : quarry.shapes_text(trials.front()));
  }
  Names clauses = clauses_of(own.twists, own.seed);
  if (!other_layouts.empty()) {
    Names all{clauses.front()};
    for (const Layout layout : other_layouts) all.push_back(adjective_of(layout));
    clauses.front() = listed(all, "or");
  }
  for (const auto& [d, rule] : rules) {
    Names axes{quarry.dimensions()[d].name()};
    for (const std::size_t other : other_empties) axes.push_back(quarry.dimensions()[other].name());
    clauses.push_back(listed(axes, "or") + " " + rule.text());
  }
  if (!clauses.empty()) return fmt::format("fails where {}", fmt::join(clauses, ", and "));
  return kind == Kind::state    ? "failed once, and not again on the same inputs"
         : kind == Kind::shapes ? "fails as it is written"
                                : "fails on some seeds";
}

std::optional<Lead> narrow_down(Range& range, const Trial& failing, const Trial& home,
                                std::span<const Lead> known) {
  const ReportExtras extras = range.options().sweep.extras;
  const auto is_known = [&](const Trial& trial) {
    return std::ranges::any_of(known, [&](const Lead& lead) { return lead.accounts_for(trial); });
  };
  const CaseReport first_report = range.last_report();
  if (std::vector<Trial> history = range.history();
      !range.run_afresh({&failing, 1}, extras).has_failed()) {
    Lead lead = state_lead(range, std::move(history), extras);
    if (lead.report.contexts.empty()) lead.report = first_report;
    return lead;
  }
  Lead lead{.kind = Kind::shapes, .trials = {failing}, .report = range.last_report()};

  Narrower narrower(range, failing, home);
  narrower.isolate();
  if (is_known(narrower.best())) return {};
  narrower.shrink();
  lead.rules = narrower.find_rules();
  // State that the narrowing left may have made a smaller trial fail.
  if (narrower.best() != failing && range.run_afresh({&narrower.best(), 1}, extras).has_failed()) {
    lead.trials = {narrower.best()};
    lead.report = range.last_report();
  }
  lead.kind = kind_of(lead.trials.back().twists, !lead.rules.empty() || failing == home);
  return lead;
}

}  // namespace consistency::hunt
