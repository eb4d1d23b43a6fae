#pragma once

#include <string>
#include <string_view>

namespace consistency {

/// Lines for a terminal or a log. Control characters in them are shown, not obeyed.
class Page {
 public:
  enum class Style { plain, heading, good, bad, caution };

  explicit Page(bool colour) : colour_(colour) {}

  void line(std::string_view text = "", Style style = Style::plain);
  /// Breaks `text` at spaces, to keep lines near 100 columns.
  void wrapped(std::string_view text, std::string_view indent);

  const std::string& text() const { return text_; }

 private:
  bool colour_;
  std::string text_;
};

}  // namespace consistency
