#pragma once

#include <string>
#include <string_view>

namespace consistency::cuda::ptx {

/// Reads PTX a token at a time. A token that starts with a dot ends at the next one.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { advance(); }

  /// Empty at the end.
  std::string_view peek() const { return token_; }
  bool is_at_word() const;
  bool is_at_number() const;
  bool is_at_dotted() const { return token_.size() > 1 && token_.front() == '.'; }
  /// Whether no line break lies before the token.
  bool continues_line() const { return continues_line_ && !token_.empty(); }

  std::string_view next();
  bool take(std::string_view token);
  void expect(std::string_view token);
  std::string_view word();
  [[noreturn]] void fail(const std::string& problem) const;

 private:
  void skip_blanks();
  std::size_t token_length() const;
  void advance();

  std::string_view text_, token_;
  std::size_t at_ = 0;
  bool continues_line_ = false;
};

}  // namespace consistency::cuda::ptx
