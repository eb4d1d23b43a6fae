#include "libconsistency/io/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "libconsistency/core/error.hpp"

namespace consistency {
namespace {

constexpr std::size_t max_rank = 32;

}  // namespace

void Place::fail(std::string_view message) const {
  throw BadInput(fmt::format("{}{}: {}{}", *file, line > 0 ? fmt::format(":{}", line) : "",
                             path.empty() ? "" : path + ": ", message));
}

void Json::expected(std::string_view what) const {
  const std::string found = text();
  const char* const sort = is(Kind::list)     ? "a list"
                           : is(Kind::object) ? "an object"
                                              : "a long text";
  fail(fmt::format("expected {}, but found {}.", what, found.size() > 40 ? sort : found));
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
  const std::string word = is(Kind::text) ? lowercase(literal) : "";
  if (word == "nan") return NAN;
  if (word == "inf" || word == "infinity") return INFINITY;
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
  std::string word = lowercase(trim(literal));
  if (!contains(choices, word))
    fail(fmt::format("unknown {} \"{}\". {}", what, literal, suggest(word, choices)));
  return word;
}

Shape Json::as_shape() const {
  if (!is(Kind::list)) expected("a shape, such as [2, 3]");
  if (items.size() > max_rank) expected(fmt::format("a shape of at most {} axes", max_rank));
  Shape shape;
  Shape nonzero;
  for (const Json& size : items) {
    shape.push_back(size.as_integer(0));
    nonzero.push_back(std::max<Index>(shape.back(), 1));
  }
  if (element_count(nonzero) > max_elements) expected("a shape of at most 2^40 elements");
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

std::string Json::text() const {
  if (is(Kind::null)) return "null";
  if (is(Kind::text)) return fmt::format("\"{}\"", literal);
  if (is(Kind::flag) || is(Kind::number)) return literal;
  Names parts;
  for (const Json& item : items) {
    parts.push_back(is(Kind::list) ? item.text()
                                   : fmt::format("\"{}\": {}", item.key, item.text()));
  }
  return fmt::format(fmt::runtime(is(Kind::list) ? "[{}]" : "{{{}}}"), fmt::join(parts, ", "));
}

}  // namespace consistency
