#pragma once

#include "libconsistency/hunt/rule.hpp"
#include "libconsistency/hunt/trial_runner.hpp"

namespace consistency::hunt {

/// A failure with its trigger told apart from all that did not matter.
struct Reproducer {
  Kind kind;
  std::vector<Trial> trials;  ///< The last one fails. Any before it leave the state that it needs.
  std::map<std::size_t, Rule> rules = {};  ///< For each dimension whose size matters.
  std::vector<Layout> other_layouts = {};  ///< Of the same tensor, which fail too.
  std::vector<std::size_t> other_empties =
      {};                      ///< Other dimensions that fail at 0, if its own does.
  std::string statement = {};  ///< In place of a rule.
  CaseReport report = {};

  /// Whether a trial has this trigger, so that its failure would be nothing new.
  bool accounts_for(const Trial& trial) const;
  /// Takes in a failing trial that differs from `baseline` as its own does, but in another layout
  /// or another empty axis. Those are one bug, however many ways show it.
  bool absorbs(const Trial& trial, const Trial& baseline);
  /// "fails where data is transposed"
  std::string rule_text(const BaseCase& base) const;
};

/// Finds what makes a trial fail where `baseline` passes, and the smallest trial that has it. None
/// if the failure is one of `known`.
std::optional<Reproducer> narrow_down(TrialRunner& runner, const Trial& failing,
                                      const Trial& baseline, std::span<const Reproducer> known);

}  // namespace consistency::hunt
