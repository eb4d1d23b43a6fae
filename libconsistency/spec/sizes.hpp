#pragma once

#include <functional>
#include <map>
#include <set>
#include <variant>

#include "libconsistency/io/json.hpp"

// Sizes that each seed draws. A SizeReader turns their JSON into formulas once, and a Sizes gives
// the formulas' values for one seed.
namespace consistency::spec {

/// A whole number as a spec may write it.
struct SizeFormula {
  /// {"min": 1, "max": 9}
  struct Range {
    std::string name;
    std::vector<SizeFormula> ends;
  };
  /// {"one_of": [1, 9]}
  struct OneOf {
    std::string name;
    std::vector<Index> choices;
  };
  /// Arithmetic on the names under the spec's "sizes".
  using Expression = std::string;

  std::variant<Index, Range, OneOf, Expression> value;
  Place place;
};

struct ShapeFormula {
  std::vector<SizeFormula> sizes;
  Place place;

  static ShapeFormula of(const Shape& shape);
};

/// The entries of a spec's "sizes".
using NamedSizes = std::vector<std::pair<std::string, SizeFormula>>;

/// Turns the JSON of sizes and shapes into formulas.
class SizeReader {
 public:
  /// A range's name selects its random stream. An unnamed range is named after its path in `root`.
  explicit SizeReader(const Json* root = nullptr) : root_(root) {}

  SizeFormula size(const Json& value, std::string name = "");
  ShapeFormula shape(const Json& value);
  NamedSizes named_sizes();

 private:
  std::string path_of(const Json& range);

  const Json* root_;
  /// Maps the path at which the user wrote an object to its path in `root_`. They differ after a
  /// matrix is expanded or a key is respelt.
  std::map<std::string, std::string> paths_;
};

/// The sizes of one seed. Each is drawn when it is first needed. Errors are BadInput, at the place
/// of the formula.
class Sizes {
 public:
  /// Decides the value of each size that is drawn.
  struct Chooser {
    /// Returns an index below `count`, for the size called `name`.
    std::function<Index(const std::string& name, Index count)> pick;
    bool in_rising_order = false;  ///< Sorts "one_of" choices before picking.

    static Chooser smallest();
    static Chooser largest();
    static Chooser of_seed(std::uint64_t seed);
  };

  Sizes(const NamedSizes& named, Chooser choose) : named_(named), choose_(std::move(choose)) {}

  Index integer(const SizeFormula& formula, Index least = -Json::max_exact,
                Index most = Json::max_exact);
  Shape shape(const ShapeFormula& formula);

  /// Fails for a named size that nothing uses, since the spec would seem to vary it but would not.
  void reject_unused() const;
  /// "K=7, M=33": each size that was drawn. Empty where none was.
  std::string drawn() const;

 private:
  Index value_of(const SizeFormula& formula);
  Index lookup(const std::string& name, const SizeFormula& user);

  const NamedSizes& named_;
  Chooser choose_;
  std::map<std::string, Index> values_;
  std::set<std::string> resolving_;
  std::map<std::string, Index> drawn_;
};

}  // namespace consistency::spec
