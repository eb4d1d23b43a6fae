#pragma once

#include <string>
#include <string_view>

namespace consistency {

/// The text as XML or HTML that shows it, in an element or a quoted attribute. Control characters
/// other than a line break are spelt out, and bytes that are no UTF-8 become U+FFFD.
std::string markup_text(std::string_view text);

}  // namespace consistency
