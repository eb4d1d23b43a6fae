#include "libconsistency/core/expression.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "libconsistency/core/text.hpp"

namespace consistency {
namespace {

class Parser {
 public:
  Parser(std::string_view text, const std::function<Quantity(const std::string&)>& value_of)
      : text_(text), rest_(text), value_of_(value_of) {}

  Quantity whole() {
    // This also bounds the depth of the recursion.
    if (text_.size() > 200) throw MalformedExpression("an expression has at most 200 characters.");
    const Quantity value = sum();
    if (!trim(rest_).empty()) fail(fmt::format("cannot be read from \"{}\" on", trim(rest_)));
    return value;
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw MalformedExpression(
        fmt::format("\"{}\" {}. Use numbers, names, + - * / and parentheses.", text_, problem));
  }

 private:
  bool take(char symbol) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Quantity checked(Quantity number) const {
    if (number.is_whole ? std::abs(number.value) > max_elements : !std::isfinite(number.value))
      fail(number.is_whole ? "passes 2^40" : "is not finite");
    return number;
  }

  Quantity sum() {
    for (Quantity left = product();;) {
      const bool adds = take('+');
      if (!adds && !take('-')) return left;
      const Quantity right = product();
      left = checked(
          {left.value + (adds ? right.value : -right.value), left.is_whole && right.is_whole});
    }
  }

  Quantity product() {
    for (Quantity left = atom();;) {
      const bool multiplies = take('*');
      if (!multiplies && !take('/')) return left;
      const Quantity right = atom();
      if (!multiplies && right.value == 0) fail("divides by zero");
      const double value = multiplies ? left.value * right.value : left.value / right.value;
      const bool is_whole = left.is_whole && right.is_whole;
      left = checked({is_whole ? std::floor(value) : value, is_whole});
    }
  }

  Quantity atom() {
    if (take('-')) {
      const Quantity positive = atom();
      return {-positive.value, positive.is_whole};
    }
    if (take('(')) {
      const Quantity value = sum();
      if (!take(')')) fail("lacks a closing parenthesis");
      return value;
    }
    if (!rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_[0])) != 0) return number();
    const auto is_in_word = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.' || c >= 0x80;
    };
    std::size_t length = std::ranges::find_if_not(rest_, is_in_word) - rest_.begin();
    if (length == 0) fail("lacks a number or a name");
    if (rest_.substr(length).starts_with('[')) {
      if (rest_.find(']') == std::string_view::npos) fail("lacks a closing bracket");
      length = rest_.find(']') + 1;
    }
    const std::string word(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return checked(value_of_(word));
  }

  Quantity number() {
    double value = INFINITY;
    const char* const end = std::from_chars(rest_.begin(), rest_.end(), value).ptr;
    const std::string_view digits(rest_.begin(), end);
    rest_.remove_prefix(digits.size());
    return checked({value, digits.find_first_of(".eE") == std::string_view::npos});
  }

  std::string_view text_;
  std::string_view rest_;
  const std::function<Quantity(const std::string&)>& value_of_;
};

}  // namespace

Quantity evaluate_quantity(std::string_view text,
                           const std::function<Quantity(const std::string&)>& value_of) {
  return Parser(text, value_of).whole();
}

Index evaluate(std::string_view text, const std::function<Index(const std::string&)>& value_of) {
  const Quantity result = evaluate_quantity(text, [&](const std::string& name) {
    return Quantity{static_cast<double>(value_of(name)), true};
  });
  if (!result.is_whole)
    throw MalformedExpression(fmt::format("\"{}\" must use only whole numbers.", text));
  return static_cast<Index>(result.value);
}

}  // namespace consistency
