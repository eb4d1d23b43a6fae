#pragma once

#include <string_view>

namespace consistency::app {

/// To standard output. Throws BadInput where that fails, as on a full disk.
void print(std::string_view text);

/// To standard error, after the program's name. Any further lines are indented.
void notify(std::string_view message);

/// Only on a terminal, and never with NO_COLOR.
bool wants_colour();

}  // namespace consistency::app
