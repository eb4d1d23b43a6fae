#include "apps/console.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "libconsistency/core/error.hpp"
#include "libconsistency/core/text.hpp"

namespace consistency::app {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw BadInput("standard output cannot be written: " + std::generic_category().message(errno) +
                   ".");
  }
}

void notify(std::string_view message) {
  std::string text;
  for (const std::string& line : lines_of(message))
    text += (text.empty() ? "consistency-check: " : "  ") + printable(line) + "\n";
  std::fputs(text.c_str(), stderr);
}

void ProblemLog::say(const CaseReport& report) {
  for (const Problem& problem : report.problems) {
    const std::string message = problem.kind == Problem::Kind::bad_input
                                    ? problem.message
                                    : report.file + ": " + problem.message;
    if (said_.insert(message).second) notify(message);
  }
}

bool is_capable_terminal(int descriptor) {
  const char* const terminal = std::getenv("TERM");
  return isatty(descriptor) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

bool wants_colour() {
  return is_capable_terminal(STDOUT_FILENO) && std::getenv("NO_COLOR") == nullptr;
}

}  // namespace consistency::app
