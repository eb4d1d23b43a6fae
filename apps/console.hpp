#pragma once

#include <string_view>

namespace consistency::app {

/// To standard output. Throws BadInput where that fails, as on a full disk.
void print(std::string_view text);

/// One line on standard error, after the program's name.
void notify(std::string_view message);

/// Only on a terminal, and never with NO_COLOR.
bool wants_colour();

}  // namespace consistency::app
