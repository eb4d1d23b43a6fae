#include "libconsistency/report/page.hpp"

#include <fmt/format.h>

#include <array>

#include "libconsistency/core/text.hpp"

namespace consistency {

void Page::line(std::string_view text, Style style) {
  constexpr std::array escapes{"", "1", "1;32", "1;31", "33"};
  if (colour_ && style != Style::plain) {
    text_ += fmt::format("\x1b[{}m{}\x1b[0m\n", escapes.at(static_cast<std::size_t>(style)),
                         printable(text));
  } else {
    text_ += printable(text) + "\n";
  }
}

void Page::table(const std::vector<Names>& rows, bool has_heading) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Names& row : rows) {
    for (std::size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], row[c].size());
  }
  for (const Names& row : rows) {
    std::string text;
    for (std::size_t c = 0; c < row.size(); ++c) text += fmt::format("{:{}}   ", row[c], widths[c]);
    line("  " + text.substr(0, text.find_last_not_of(' ') + 1),
         has_heading && &row == &rows.front() ? Style::heading : Style::plain);
  }
}

void Page::wrapped(std::string_view text, std::string_view indent) {
  const std::size_t room = 100 - indent.size();
  while (!text.empty()) {
    const std::size_t end =
        text.size() <= room ? text.size() : std::min(text.rfind(' ', room), text.size());
    line(fmt::format("{}{}", indent, text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

}  // namespace consistency
