#include "libconsistency/io/json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "libconsistency/core/error.hpp"

namespace consistency {

std::string decimal_comma_remedy(std::string_view text) {
  std::string mended(unpadded(text));
  const std::size_t comma = mended.find(',');
  if (comma == std::string::npos || comma + 1 == mended.size()) return "";
  mended[comma] = '.';
  double number = 0;
  const char* const end = mended.data() + mended.size();
  if (std::from_chars(mended.data(), end, number).ptr != end) return "";
  return fmt::format(
      "{} looks like a number with a decimal comma. Write a decimal with a point, as "
      "{}, a list in brackets, and thousands with no separator.",
      unpadded(text), mended);
}

void Place::fail(std::string_view message) const {
  throw BadInput(fmt::format("{}{}: {}{}", *file, line > 0 ? fmt::format(":{}", line) : "",
                             path.empty() ? "" : path + ": ", message));
}

Json Json::of_flag(bool value, Place place) {
  return {.kind = Kind::flag, .literal = value ? "true" : "false", .place = std::move(place)};
}

Json Json::of_number(double value, Place place) {
  return {.kind = Kind::number,
          .literal = fmt::format("{}", value),
          .number = value,
          .place = std::move(place)};
}

Json Json::of_text(std::string value, Place place) {
  return {.kind = Kind::text, .literal = std::move(value), .place = std::move(place)};
}

void Json::expected(std::string_view what) const {
  const std::string found = text();
  const char* const sort = is(Kind::list)     ? "a list"
                           : is(Kind::object) ? "an object"
                                              : "a long text";
  const std::string remedy = is(Kind::text) ? decimal_comma_remedy(literal) : "";
  fail(fmt::format("expected {}, but found {}.{}{}", what, found.size() > 40 ? sort : found,
                   remedy.empty() ? "" : " ", remedy));
}

bool Json::as_flag() const {
  if (!is(Kind::flag)) expected("true or false");
  return literal == "true";
}

double Json::as_real() const {
  if (!is(Kind::number)) expected("a number");
  return number;
}

double Json::as_element() const {
  if (is(Kind::number)) return number;
  const std::string word = is(Kind::text) ? folded(literal) : "";
  if (word == "nan") return NAN;
  if (word == "inf" || word == "+inf" || word == "infinity") return INFINITY;
  if (word == "-inf" || word == "-infinity") return -INFINITY;
  expected(R"(a number, "nan", "inf" or "-inf")");
}

Index Json::as_integer(Index least, Index most) const {
  if (!is(Kind::number) || number != std::floor(number)) expected("a whole number");
  if (number < static_cast<double>(least)) expected(fmt::format("at least {}", least));
  if (number > static_cast<double>(most)) expected(fmt::format("at most {}", most));
  return static_cast<Index>(number);
}

std::uint64_t Json::as_unsigned() const {
  std::uint64_t value = 0;
  const char* const end = literal.data() + literal.size();
  const auto parsed = std::from_chars(literal.data(), end, value);
  if (is(Kind::number) && parsed.ec == std::errc() && parsed.ptr == end) return value;
  if (is(Kind::number) && number > max_exact)
    expected("a whole number below 2^64, in plain digits");
  return as_integer(0);
}

const std::string& Json::as_text() const {
  if (!is(Kind::text)) expected("a text in quotes");
  return literal;
}

std::string Json::as_choice(const Names& choices, std::string_view what) const {
  if (!is(Kind::text)) expected(fmt::format("one of \"{}\"", fmt::join(choices, "\", \"")));
  const auto choice = std::ranges::find(choices, folded(literal), folded);
  if (choice == choices.end())
    fail(fmt::format("unknown {} \"{}\". {}", what, literal, suggest(literal, choices)));
  return *choice;
}

Shape Json::as_shape() const {
  if (!is(Kind::list)) expected("a shape, such as [2, 3]");
  Shape shape;
  for (const Json& size : items) shape.push_back(size.as_integer(0));
  if (const std::string limit = limit_passed_by(shape); !limit.empty())
    expected("a shape of at most " + limit);
  return shape;
}

const std::vector<Json>& Json::as_list() const {
  if (!is(Kind::list)) expected("a list");
  return items;
}

const std::vector<Json>& Json::members() const {
  if (!is(Kind::object)) expected("an object");
  return items;
}

Names Json::keys() const {
  Names names;
  for (const Json& member : members()) names.push_back(member.key);
  return names;
}

const Json* Json::find(std::string_view name) const {
  const auto found = std::ranges::find(members(), name, &Json::key);
  return found == items.end() || found->is(Kind::null) ? nullptr : &*found;
}

Json* Json::find(std::string_view name) {
  return const_cast<Json*>(std::as_const(*this).find(name));
}

const Json& Json::require(std::string_view name, std::string_view remedy) const {
  const Json* const member = find(name);
  if (member == nullptr) fail(fmt::format("\"{}\" is missing. {}", name, remedy));
  return *member;
}

void Json::allow_only(const Names& known, std::string_view what) const {
  for (const Json& member : members()) {
    if (contains(known, member.key)) continue;
    member.fail(fmt::format("unknown {} \"{}\". {}", what, member.key, suggest(member.key, known)));
  }
}

Json& Json::set(const std::string& name, Json value) {
  value.key = name;
  const auto index = std::ranges::find(members(), name, &Json::key) - items.cbegin();
  if (index == std::ssize(items)) return items.emplace_back(std::move(value));
  return items[index] = std::move(value);
}

void Json::become(Json value) {
  value.key = std::move(key);
  *this = std::move(value);
}

std::size_t Json::footprint() const {
  std::size_t bytes = sizeof(Json) + literal.size() + key.size() + place.path.size();
  for (const Json& item : items) bytes += item.footprint();
  return bytes;
}

std::string Json::text() const {
  const auto in_quotes = [](const std::string& raw) {
    return nlohmann::json(raw).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  if (is(Kind::null)) return "null";
  if (is(Kind::text)) return in_quotes(literal);
  if (is(Kind::flag) || is(Kind::number)) return literal;
  Names parts;
  for (const Json& item : items) {
    parts.push_back(is(Kind::list) ? item.text() : in_quotes(item.key) + ": " + item.text());
  }
  return fmt::format(fmt::runtime(is(Kind::list) ? "[{}]" : "{{{}}}"), fmt::join(parts, ", "));
}

}  // namespace consistency
