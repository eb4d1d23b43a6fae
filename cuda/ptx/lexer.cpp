#include "cuda/ptx/lexer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/core/error.hpp"
#include "libconsistency/core/text.hpp"

namespace consistency::cuda::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) {
  return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$' ||
         c == '%';
}

}  // namespace

bool Lexer::is_at_word() const {
  return !token_.empty() && is_in_word(token_.front()) && !is_at_number();
}

bool Lexer::is_at_number() const { return !token_.empty() && is_digit(token_.front()); }

void Lexer::skip_blanks() {
  continues_line_ = true;
  while (at_ < text_.size()) {
    const std::string_view rest = text_.substr(at_);
    if (rest.starts_with("//")) {
      at_ += std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      at_ += std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    } else if (static_cast<unsigned char>(rest.front()) <= ' ') {
      continues_line_ &= rest.front() != '\n';
      ++at_;
    } else {
      return;
    }
  }
}

std::size_t Lexer::token_length() const {
  const std::string_view rest = text_.substr(at_);
  if (rest.empty()) return 0;
  std::size_t end = 1;
  const auto at = [&](std::size_t i) { return i < rest.size() ? rest[i] : '\0'; };
  if (rest.front() == '"') {
    while (end < rest.size() && at(end) != '"') end += at(end) == '\\' ? 2 : 1;
    return std::min(end + 1, rest.size());
  }
  if (rest.front() != '.' && !is_in_word(rest.front())) return 1;
  const bool is_decimal =
      is_digit(rest.front()) && (is_digit(at(1)) || !is_in_word(at(1)) || (at(1) | 0x20) == 'e');
  for (;;) {
    const bool is_exponent_sign = (at(end) == '-' || at(end) == '+') && (at(end - 1) | 0x20) == 'e';
    if (is_in_word(at(end)) || (is_decimal && (at(end) == '.' || is_exponent_sign))) {
      ++end;
    } else if (rest.front() == '.' && at(end) == ':' && at(end + 1) == ':') {
      end += 2;
    } else {
      return end;
    }
  }
}

void Lexer::advance() {
  skip_blanks();
  token_ = text_.substr(at_, token_length());
  at_ += token_.size();
}

std::string_view Lexer::next() {
  if (token_.empty()) fail("the text ends too soon");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::take(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!take(token)) fail(fmt::format("expected {}", token));
}

std::string_view Lexer::word() {
  if (!is_at_word()) fail("expected a name");
  return next();
}

void Lexer::fail(const std::string& problem) const {
  throw BadInput(fmt::format("line {} of the PTX: {}, at \"{}\"",
                             1 + std::ranges::count(text_.substr(0, at_), '\n'), problem,
                             printable(token_.substr(0, 40))));
}

}  // namespace consistency::cuda::ptx
