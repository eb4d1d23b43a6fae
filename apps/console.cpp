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

int exit_code_of(const std::function<Status()>& command, bool is_for_bisect) {
  Status status = Status::could_not_test;
  try {
    status = command();
  } catch (const BadInput& error) {
    notify(error.what());
    status = Status::bad_input;
  } catch (const std::exception& error) {
    notify(std::string("could not test: ") + error.what());
  }
  // `git bisect run` skips a commit on 125, and stops on 128.
  if (is_for_bisect && status == Status::could_not_test) return 125;
  return is_for_bisect && status == Status::bad_input ? 128 : static_cast<int>(status);
}

}  // namespace consistency::app
