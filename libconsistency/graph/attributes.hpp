#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "libconsistency/core/shape.hpp"
#include "libconsistency/core/text.hpp"

namespace consistency {

/// A size or a step along the two axes of an image.
struct Pair {
  Index h = 0;
  Index w = 0;

  constexpr Index area() const { return h * w; }
  bool operator==(const Pair&) const = default;
};

using RealPair = std::array<double, 2>;

/// `std::monostate` stands for an attribute that is switched off.
using AttributeValue =
    std::variant<std::monostate, bool, Index, Pair, Shape, double, RealPair, std::string>;

/// As a spec would write it, but a choice has no quotes.
std::string attribute_text(const AttributeValue& value);

enum class AttributeKind { flag, integer, pair, list, real, real_pair, choice };

/// One row of an operator's attribute table, which drives parsing and every listing.
struct Attribute {
  std::string name;
  AttributeKind kind;
  std::string help;
  AttributeValue fallback = {};
  bool required = false;
  std::optional<double> minimum = {};
  std::optional<double> maximum = {};
  Names choices = {};

  // An attribute without a fallback is off by default. `needed()` makes it required.
  static Attribute flag(std::string name, std::optional<bool> fallback, std::string help);
  static Attribute integer(std::string name, std::optional<Index> fallback, std::string help);
  static Attribute pair(std::string name, std::optional<Index> fallback, std::string help);
  /// One whole number, or a list of them.
  static Attribute list(std::string name, std::string help);
  static Attribute real_pair(std::string name, RealPair fallback, std::string help);
  static Attribute real(std::string name, std::optional<double> fallback, std::string help);
  /// The first choice is the default.
  static Attribute choice(std::string name, Names choices, std::string help);

  Attribute needed() &&;
  Attribute at_least(double least) &&;
  Attribute at_most(double most) &&;
};

/// The value of every attribute of one node.
class Attributes {
 public:
  void set(const std::string& name, AttributeValue value) { values_[name] = std::move(value); }

  bool flag(const std::string& name) const { return get<bool>(name); }
  Index integer(const std::string& name) const { return get<Index>(name); }
  Pair pair(const std::string& name) const { return get<Pair>(name); }
  const Shape& list(const std::string& name) const { return get<Shape>(name); }
  RealPair real_pair(const std::string& name) const { return get<RealPair>(name); }
  double real_or(const std::string& name, double off) const {
    return is_set(name) ? real(name) : off;
  }
  double real(const std::string& name) const { return get<double>(name); }
  const std::string& choice(const std::string& name) const { return get<std::string>(name); }
  const std::map<std::string, AttributeValue>& all() const { return values_; }
  bool is_set(const std::string& name) const { return values_.at(name).index() != 0; }

 private:
  template <class T>
  const T& get(const std::string& name) const {
    return std::get<T>(values_.at(name));
  }

  std::map<std::string, AttributeValue> values_;
};

}  // namespace consistency
