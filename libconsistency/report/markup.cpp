#include "libconsistency/report/markup.hpp"

#include "libconsistency/core/text.hpp"
#include "libconsistency/report/json_value.hpp"

namespace consistency {

std::string markup_text(std::string_view text) {
  const auto valid = JsonValue::parse(json_text(text)).get<std::string>();
  std::string markup;
  for (const char c : valid) {
    switch (c) {
      case '&': markup += "&amp;"; break;
      case '<': markup += "&lt;"; break;
      case '>': markup += "&gt;"; break;
      case '"': markup += "&quot;"; break;
      case '\'': markup += "&#39;"; break;
      case '\n': markup += c; break;
      default:
        markup += static_cast<unsigned char>(c) < 0x80 ? printable({&c, 1}) : std::string(1, c);
    }
    // XML forbids U+FFFE and U+FFFF.
    if (markup.ends_with("\xef\xbf\xbe") || markup.ends_with("\xef\xbf\xbf"))
      markup.back() = '\xbd';
  }
  return markup;
}

}  // namespace consistency
