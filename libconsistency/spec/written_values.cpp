#include "libconsistency/spec/written_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <charconv>
#include <cmath>

namespace consistency::spec {
namespace {

template <class Number>
std::optional<Number> parse_all(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

bool strip_brackets(std::string_view& text, std::string_view opening, std::string_view closing) {
  if (!text.starts_with(opening) || !text.ends_with(closing)) return false;
  text = unpadded(text.substr(opening.size(), text.size() - opening.size() - closing.size()));
  return true;
}

/// Python 2 wrote an L after a size.
std::string without_long_suffix(std::string_view item) {
  const std::string_view digits = item.substr(0, item.size() - 1);
  return std::string(item.ends_with('L') && parse_all<Index>(digits) ? digits : item);
}

/// Spots a thousands separator: the "024" in "1,024" is not a second item.
bool has_leading_zero(const std::string& item) {
  return item.size() > 1 && item.front() == '0' && parse_all<Index>(item);
}

}  // namespace

std::optional<Json> number_written_in(const Json& value) {
  if (!value.is(Json::Kind::text)) return {};
  std::string text(unpadded(value.literal));
  boost::replace_all(text, "\u2212", "-");
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  const std::optional<double> real = parse_all<double>(text);
  if (!real || !std::isfinite(*real)) return {};
  Json number = Json::of_number(*real, value.place);
  // A seed has more digits than a double.
  if (const auto whole = parse_all<std::uint64_t>(text)) number.literal = std::to_string(*whole);
  return number;
}

std::optional<Json> flag_written_in(const Json& value) {
  const std::string word = folded(value.literal);
  if (word == "true" || word == "1") return Json::of_flag(true, value.place);
  if (word == "false" || word == "0") return Json::of_flag(false, value.place);
  return {};
}

std::optional<Json> list_written_in(const Json& value) {
  if (!value.is(Json::Kind::text) || value.literal.size() > 1000) return {};
  std::string_view inside = unpadded(value.literal);
  const bool has_brackets = strip_brackets(inside, "torch.Size([", "])") ||
                            strip_brackets(inside, "(", ")") || strip_brackets(inside, "[", "]");
  const bool has_commas = inside.find(',') != std::string_view::npos;
  if (!has_brackets && (inside.empty() || !decimal_comma_remedy(inside).empty())) return {};

  Names items;
  const std::string text = boost::replace_all_copy(std::string(inside), "×", "x");
  boost::split(items, text, [&](char c) { return has_commas ? c == ',' : c == 'x' || c == 'X'; });
  for (std::string& item : items) item = without_long_suffix(unpadded(item));
  if (has_brackets && items.back().empty() && (has_commas || text.empty())) items.pop_back();

  // Items may be names only with both brackets and commas. Otherwise an "x" could be part of a
  // name, or the brackets part of an expression.
  const bool takes_names = has_brackets && has_commas;
  Json list{.kind = Json::Kind::list, .place = value.place};
  for (const std::string& item : items) {
    if (has_leading_zero(item) || (!takes_names && !parse_all<double>(item))) return {};
    Place place = value.place;
    place.path += fmt::format("[{}]", list.items.size());
    list.items.push_back(Json::of_text(item, place));
  }
  return list;
}

}  // namespace consistency::spec
