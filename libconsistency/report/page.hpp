#pragma once

#include <string>
#include <string_view>
#include "libconsistency/core/text.hpp"

namespace consistency {

/// Lines for a terminal or a log. Control characters in them are shown, not obeyed.
class Page {
 public:
  enum class Style { plain, heading, good, bad, caution };

  explicit Page(bool colour) : colour_(colour) {}

  void line(std::string_view text = "", Style style = Style::plain);
  /// Breaks `text` at spaces, to keep lines near 100 columns.
  void wrapped(std::string_view text, std::string_view indent);

  /// Indented, in aligned columns, under a heading row where `has_heading`.
  void table(const std::vector<Names>& rows, bool has_heading = true);

  bool has_colour() const { return colour_; }
  const std::string& text() const { return text_; }

 private:
  bool colour_;
  std::string text_;
};

}  // namespace consistency
