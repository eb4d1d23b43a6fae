#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>

#include "libconsistency/io/json.hpp"

namespace consistency {
namespace {

using namespace std::string_view_literals;

/// By the byte-order mark, or else by the zeros of the first character, which in JSON is ASCII.
const char* encoding_of_text(std::string_view bytes) {
  if (bytes.size() < 4) return "UTF-8";
  if (bytes.starts_with("\0\0"sv)) return "UTF-32BE";
  if (bytes.substr(2, 2) == "\0\0"sv) return "UTF-32LE";
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return "UTF-16BE";
  if (bytes.starts_with("\xff\xfe") || bytes[1] == 0) return "UTF-16LE";
  return "UTF-8";
}

std::string as_utf8(std::string bytes, Place place) {
  const char* const encoding = encoding_of_text(bytes);
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    place.fail(fmt::format("this machine cannot decode {}. Save the file as UTF-8.", encoding));
  std::string text(bytes.size() * 3 / 2, ' ');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  if (unread == 0) return text;
  if (place.line > 0) place.line += static_cast<int>(std::ranges::count(text, '\n'));
  place.fail(fmt::format("this is not {} text. Save the file as UTF-8.", encoding));
}

/// Just past the string or the comment that starts at `start`, or `start` where neither does.
std::size_t past_string_or_comment(std::string_view text, std::size_t start) {
  const std::string_view rest = text.substr(start);
  std::size_t length = 0;
  if (rest.starts_with('"')) {
    for (length = 1; length < rest.size() && rest[length] != '"';)
      length += rest[length] == '\\' ? 2 : 1;
    ++length;
  } else if (rest.starts_with("//") || rest.starts_with('#')) {
    length = rest.find_first_of("\r\n");
  } else if (rest.starts_with("/*")) {
    length = std::min(rest.find("*/", 2), rest.size()) + 2;
  }
  return start + std::min(length, rest.size());
}

/// Turns what the parser would refuse into spaces, so that everything else keeps its line.
void blank_trailing_commas_and_hash_comments(std::string& text) {
  char* trailing = nullptr;
  char previous = '[';
  for (std::size_t i = 0; i < text.size();) {
    const char c = text[i];
    const std::size_t end = past_string_or_comment(text, i);
    const bool is_blank = trim({&c, 1}).empty() || (end > i && c != '"');
    if (c == '#') std::fill_n(&text[i], end - i, ' ');
    if (!is_blank) {
      if (trailing != nullptr && (c == ']' || c == '}')) *trailing = ' ';
      trailing =
          c == ',' && previous != '[' && previous != '{' && previous != ',' ? &text[i] : nullptr;
      previous = c;
    }
    i = std::max(end, i + 1);
  }
}

}  // namespace

Json parse_written_json(std::string_view bytes, const std::string& file, bool numbered,
                        std::size_t max_values) {
  std::string text =
      as_utf8(std::string(bytes), {std::make_shared<std::string>(file), numbered ? 1 : 0});
  blank_trailing_commas_and_hash_comments(text);
  return parse_json(text, file, numbered, max_values);
}

}  // namespace consistency
