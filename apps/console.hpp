#pragma once

#include <atomic>
#include <string_view>

#include "libconsistency/report/report.hpp"

namespace consistency::app {

/// To standard output. Throws BadInput where that fails, as on a full disk.
void print(std::string_view text);

/// To standard error, after the program's name. Any further lines are indented.
void notify(std::string_view message);

/// Says each problem on standard error, once.
class ProblemLog {
 public:
  void say(const CaseReport& report);

 private:
  std::set<std::string> said_;
};

/// Whether `descriptor` is a terminal that understands escape codes.
bool is_capable_terminal(int descriptor);

/// Only on a terminal, and never with NO_COLOR.
bool wants_colour();

/// Installs handlers so that the first Ctrl-C or SIGTERM only sets the returned flag. A second ends
/// the program at once.
std::atomic<bool>& catch_interruptions();

/// Turns a closed pipe or a file size limit into a write error, in place of a fatal signal.
void survive_failed_writes();

/// Runs a command, and says why if it throws.
int exit_code_of(const std::function<Status()>& command, bool is_for_bisect);

}  // namespace consistency::app
