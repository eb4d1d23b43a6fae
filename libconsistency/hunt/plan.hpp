#pragma once

#include "libconsistency/hunt/trial_runner.hpp"

namespace consistency::hunt {

struct PlannedTrial {
  Kind kind;
  Trial trial;
};

/// The trials of a hunt, cheapest and likeliest first. Each varies one thing from `baseline`. After
/// those it combines them at random. The order depends on nothing but the spec and the options.
class Plan {
 public:
  /// `has_backward` says whether any context reads the incoming gradients.
  Plan(const BaseCase& base, const Options& options, Trial baseline, bool has_backward);

  /// None when it has ended.
  std::optional<PlannedTrial> next();
  /// How many of the trials that vary one thing have not been given out, by kind.
  std::map<Kind, std::size_t> left() const;
  /// What it leaves out, and why.
  const Names& omissions() const { return omissions_; }

 private:
  bool varies_values() const;
  void add(Kind kind, std::size_t rank, Trial trial);
  void plan_shapes(std::size_t dimension);
  void plan_layouts(bool has_backward);
  void plan_values();
  void plan_state();
  PlannedTrial combination(std::uint64_t number) const;

  const BaseCase& base_;
  const Options& options_;
  Trial baseline_;
  std::multimap<double, PlannedTrial> queue_;  ///< By rank and cost.
  std::vector<std::pair<std::string, Layout>> layouts_;
  std::vector<std::pair<std::string, Special>> specials_;
  std::uint64_t combinations_ = 0;
  Names omissions_;
};

/// The trial with its other dimensions cut until it is light, as far as they can be.
Trial lightened(const BaseCase& base, Trial trial, std::optional<std::size_t> kept = {});

}  // namespace consistency::hunt
