#include "libconsistency/core/expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "libconsistency/core/text.hpp"

namespace consistency {
namespace {

class Parser {
 public:
  Parser(std::string_view text, const std::function<Index(const std::string&)>& value_of)
      : text_(text), rest_(text), value_of_(value_of) {}

  Index whole() {
    // This also bounds the depth of the recursion.
    if (text_.size() > 200) throw MalformedExpression("an expression has at most 200 characters.");
    const Index value = sum();
    if (!trim(rest_).empty()) fail(fmt::format("cannot be read from \"{}\" on", trim(rest_)));
    return value;
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    throw MalformedExpression(fmt::format(
        "\"{}\" {}. Use whole numbers, names, + - * / and parentheses.", text_, problem));
  }

  bool take(char symbol) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Index checked(long double value) const {
    if (value > max_elements || value < -max_elements) fail("passes 2^40");
    return static_cast<Index>(value);
  }

  Index sum() {
    for (Index value = product();;) {
      if (take('+')) {
        value = checked(value + product());
      } else if (take('-')) {
        value = checked(value - product());
      } else {
        return value;
      }
    }
  }

  Index product() {
    for (Index value = atom();;) {
      if (take('*')) {
        value = checked(static_cast<long double>(value) * atom());
      } else if (take('/')) {
        const Index divisor = atom();
        if (divisor == 0) fail("divides by zero");
        value = value / divisor - (value % divisor != 0 && (value < 0) != (divisor < 0) ? 1 : 0);
      } else {
        return value;
      }
    }
  }

  Index atom() {
    if (take('-')) return -atom();
    if (take('(')) {
      const Index value = sum();
      if (!take(')')) fail("lacks a closing parenthesis");
      return value;
    }
    const auto is_in_word = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c >= 0x80;
    };
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_in_word));
    if (word.empty()) fail("lacks a number or a name");
    rest_.remove_prefix(word.size());
    if (std::isdigit(static_cast<unsigned char>(word[0])) == 0) return checked(value_of_(word));
    Index number = max_elements + 1;
    const char* const end = word.data() + word.size();
    if (std::from_chars(word.data(), end, number).ptr != end)
      fail(fmt::format("has \"{}\", which is no number", word));
    return checked(number);
  }

  std::string_view text_;
  std::string_view rest_;
  const std::function<Index(const std::string&)>& value_of_;
};

}  // namespace

Index evaluate(std::string_view text, const std::function<Index(const std::string&)>& value_of) {
  return Parser(text, value_of).whole();
}

}  // namespace consistency
