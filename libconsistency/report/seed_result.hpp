#pragma once

#include <set>

#include "libconsistency/report/failure.hpp"
#include "libconsistency/report/tolerance_stats.hpp"

namespace consistency {

/// A tensor's largest error, as a share of what was allowed.
struct Margin {
  std::string tensor;
  double share;
  int a_context;
  int b_context;
  Seed seed;
};

/// What the check of one tensor of one context was worth, over one seed or many.
struct Sensitivity {
  int context;
  std::string tensor;
  bool is_decided;  ///< On some seed, zeros or the wrong sign would have failed, or were right.
  double smallest_error;  ///< About the least relative error that would have failed.
  /// Under derived bounds: the largest error beyond the final rounding, as a share of what was
  /// allowed beyond that, and its seed.
  double share_used = 0;
  Seed seed = 0;
  /// Under derived bounds: the most elements that a seed judged, and the most that it had.
  Index judged = 0;
  Index elements = 0;
};

/// A reason why passing says less than it seems to.
struct Warning {
  enum class Kind {
    all_zero,
    nearly_all_zero,
    not_finite,
    zeros_would_pass,
    too_fine,
    undecidable
  };

  Kind kind;
  std::string tensor;
  Index affected;  ///< The most elements affected in any one run.
  Index elements;  ///< The size of the tensor in that run.
  Seed first_seed;
  std::set<int> contexts;
  std::uint64_t runs = 1;
};

/// A result that changed between repeats on the same inputs.
struct Variation {
  int context;
  std::string tensor;
  Index affected;
  double ulps;
  bool within_bounds;
};

/// What is measured on every seed, whether it passes or fails. Each list keeps only the worst entry
/// for each tensor, or for each pair of contexts.
struct Measurements {
  std::vector<Margin> margins = {};  ///< By tensor.
  std::vector<Margin> pairs = {};    ///< By pair of contexts.
  std::vector<Sensitivity> sensitivities = {};
  std::map<int, Freedoms> needed = {};  ///< The default freedoms that each context passed by.
  std::map<int, std::set<std::string>> observed = {};  ///< Of each context, by the simulator.
  /// By the node that quantises: the largest relative error that doing so gave.
  std::map<std::string, double> losses = {};
  std::vector<Warning> warnings = {};
  std::vector<Variation> variations = {};
  std::set<std::pair<int, TensorId>> missing = {};  ///< Results that a context did not give.
  std::set<std::pair<int, TensorId>> owed =
      {};  ///< Those of `missing` that keep the case from passing.
  ToleranceStats tolerance_stats = {};

  /// These add to the measurements of a single seed. Use `merge` for other seeds.
  void add(const Margin& margin);
  void add(const Sensitivity& sensitivity);
  void add(const Warning& warning);
  void add(const Variation& variation);
  void add_loss(const std::string& node, double loss) {
    losses[node] = std::max(losses[node], loss);
  }
  /// Merges in the measurements of later seeds.
  void merge(Measurements later);
};

/// All that one seed of one case showed. The checks in run/ add to it, and a SweepSummary takes it
/// in.
struct SeedResult : Measurements {
  Seed seed = 0;
  std::vector<Failure> failures = {};
  bool is_decided = true;  ///< Each context had some element that could have failed.

  using Measurements::add;
  /// Keeps the worst for each tensor and pair of contexts.
  void add(Failure failure);
};

std::string_view name_of(Warning::Kind kind);
/// The warning in words, without its tensor.
std::string text_of(const Warning& warning);

/// Returns the existing item with the same key as `item`. If there is none, appends `item` and
/// returns null.
template <class Item, class Key>
Item* insert_or_find(std::vector<Item>& items, const Item& item, Key key) {
  const auto found = std::ranges::find(items, key(item), key);
  if (found != items.end()) return &*found;
  items.push_back(item);
  return nullptr;
}

}  // namespace consistency
