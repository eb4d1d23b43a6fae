#include "cuda/source/translate.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace consistency::cuda::source {
namespace {

bool is_in_name(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80;
}

std::size_t quoted_length(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n')
    end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

std::size_t token_length(std::string_view text) {
  if (text[0] == '"' || text[0] == '\'') return quoted_length(text);
  if (!is_in_name(text[0])) return 1;
  const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  const std::size_t end =
      std::ranges::find_if_not(
          text, [&](char c) { return is_in_name(c) || (is_number && (c == '\'' || c == '.')); }) -
      text.begin();
  if (is_number || text[end - 1] != 'R' || !text.substr(end).starts_with('"')) return end;
  const std::string closing =
      ")" + std::string(text.substr(end + 1, text.find('(', end) - end - 1)) + "\"";
  return std::min(text.find(closing, end), text.size() - closing.size()) + closing.size();
}

}  // namespace

bool is_name(std::string_view token) {
  return is_in_name(token[0]) && std::isdigit(static_cast<unsigned char>(token[0])) == 0;
}

std::vector<std::string_view> tokens_of(std::string_view preprocessed) {
  std::vector<std::string_view> tokens;
  // A system header's macro is marked as system code too, but under the name of the file that used
  // it.
  std::string_view users_file;
  bool is_system = false;
  for (std::string_view rest = preprocessed; !rest.empty();) {
    std::size_t length = 1;
    if (rest[0] == '#') {
      length = std::min(rest.find('\n'), rest.size());
      const std::string_view line = rest.substr(0, length);
      if (const std::size_t close = line.rfind('"');
          line.starts_with("# ") && close != std::string_view::npos) {
        const std::string_view file = line.substr(line.find('"'), close - line.find('"'));
        if (line.find('3', close) == std::string_view::npos) users_file = file;
        is_system = file != users_file;
      }
    } else if (std::isspace(static_cast<unsigned char>(rest[0])) == 0) {
      length = token_length(rest);
      if (!is_system) tokens.push_back(rest.substr(0, length));
    }
    rest.remove_prefix(length);
  }
  return tokens;
}

}  // namespace consistency::cuda::source
