#pragma once

#include <atomic>

namespace consistency::app {

/// From now on, the first Ctrl-C or SIGTERM only sets the flag. A second ends the program at once.
std::atomic<bool>& catch_interruptions();

/// Makes a closed pipe or a file size limit an error to report, where it would end the program.
void survive_failed_writes();

}  // namespace consistency::app
