#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "libconsistency/core/shape.hpp"
#include "libconsistency/core/text.hpp"
#include "libconsistency/io/limits.hpp"

namespace consistency {

/// Where a JSON value was written: the file, the line and the path of keys. Errors quote it.
struct Place {
  std::shared_ptr<const std::string> file;
  int line = 0;  ///< Zero for the command line.
  std::string path = {};

  /// Throws BadInput: "spec.json:7: attrs.stride: `message`".
  [[noreturn]] void fail(std::string_view message) const;
};

/// A JSON value that remembers where it was written, so that errors can point there. `parse_json`
/// makes a tree of them, which callers may edit. The `as_` functions throw BadInput for a value of
/// the wrong kind.
struct Json {
  enum class Kind { null, flag, number, text, list, object };

  Kind kind = Kind::null;
  std::string literal = {};  ///< A text, or how a number or flag was written.
  double number = 0;
  std::vector<Json> items = {};  ///< A list's elements, or an object's members in their order.
  std::string key = {};          ///< Its name, in an object.
  Place place = {};

  static Json of_flag(bool value, Place place = {});
  static Json of_number(double value, Place place = {});
  static Json of_text(std::string value, Place place = {});

  bool is(Kind other) const { return kind == other; }
  [[noreturn]] void fail(std::string_view message) const { place.fail(message); }
  /// Throws BadInput: "expected `what`, but found 2.7."
  [[noreturn]] void expected(std::string_view what) const;

  bool as_flag() const;
  double as_real() const;
  /// As `as_real`, but also takes "nan", "inf" and "-inf".
  double as_element() const;
  Index as_integer(Index least = -max_exact, Index most = max_exact) const;
  std::uint64_t as_unsigned() const;
  const std::string& as_text() const;
  /// One of `choices`, in any letter case. An error reads "unknown `what`".
  std::string as_choice(const Names& choices, std::string_view what) const;
  Shape as_shape() const;
  const std::vector<Json>& as_list() const;
  /// A list's elements, or else this value alone.
  std::span<const Json> one_or_each() const {
    return is(Kind::list) ? std::span(items) : std::span(this, 1);
  }
  const std::vector<Json>& members() const;

  Names keys() const;
  /// Null where the key is missing or null, which both mean the default.
  const Json* find(std::string_view name) const;
  Json* find(std::string_view name);
  /// As `find`, for a value that has a short form too. Null where it is no object.
  const Json* option(std::string_view name) const {
    return is(Kind::object) ? find(name) : nullptr;
  }
  const Json& require(std::string_view name, std::string_view remedy) const;
  /// Fails on any other key, suggesting the nearest.
  void allow_only(const Names& known, std::string_view what = "key") const;
  /// Replaces or adds a member.
  Json& set(const std::string& name, Json value);
  /// Replaces this value with `value`, but keeps the key.
  void become(Json value);
  /// The bytes of memory that it takes, with all that it holds.
  std::size_t footprint() const;

  /// The value as JSON, on one line.
  std::string text() const;

  static constexpr Index max_exact = Index{1} << 53;
};

/// Advice for a number with a decimal comma, such as "0,001". Empty for any other text.
std::string decimal_comma_remedy(std::string_view text);

/// Comments are allowed; a repeated key is not. With `numbered` off, errors give no line.
Json parse_json(std::string_view text, const std::string& file, bool numbered = true,
                std::size_t max_values = limits::json_values);

/// As `parse_json`, for what people and their editors write: it also takes UTF-16 and UTF-32,
/// trailing commas and # comments.
Json parse_written_json(std::string_view bytes, const std::string& file, bool numbered = true,
                        std::size_t max_values = limits::json_values);

}  // namespace consistency
