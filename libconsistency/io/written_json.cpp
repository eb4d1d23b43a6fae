#include <fmt/format.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/ostreamwrapper.h>

#include <algorithm>
#include <sstream>

#include "libconsistency/io/json.hpp"

namespace consistency {
namespace {

std::string as_utf8(std::string_view bytes, Place place) {
  // RapidJSON knows a text without a byte-order mark only if its first two characters are Latin.
  // The second may be any, in a comment.
  const std::size_t zero = bytes.substr(0, 2).find('\0');
  rapidjson::MemoryStream memory(bytes.data(), bytes.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> encoded(
      memory, zero == 0   ? rapidjson::kUTF16BE
              : zero == 1 ? rapidjson::kUTF16LE
                          : rapidjson::kUTF8);

  std::ostringstream utf8;
  rapidjson::OStreamWrapper text(utf8);
  while (encoded.Peek() != 0 || memory.Tell() < bytes.size()) {
    if (place.line > 0 && encoded.Peek() == '\n') ++place.line;
    if (!rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>::Transcode(encoded,
                                                                                           text))
      place.fail("this is not Unicode text. Save the file as UTF-8.");
  }
  return std::move(utf8).str();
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
  std::string text = as_utf8(bytes, {std::make_shared<std::string>(file), numbered ? 1 : 0});
  blank_trailing_commas_and_hash_comments(text);
  return parse_json(text, file, numbered, max_values);
}

}  // namespace consistency
