#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "apps/commands.hpp"
#include "libconsistency/external/process.hpp"
#include "libconsistency/external/simulator.hpp"
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/temporary_folder.hpp"

namespace consistency::app {
namespace {

/// It keeps the terminal and standard input, as it would without us. Gives the code that a shell
/// would.
int run_in_foreground(Names command, Names environment) {
  if (external::find_program(command.front()).empty())
    throw BadInput(command.front() + " was not found.");
  const pid_t child = fork();
  if (child < 0) throw CannotTest(command.front() + " cannot be started.");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    std::signal(SIGPIPE, SIG_DFL);
    for (std::string& setting : environment) putenv(setting.data());
    std::vector<char*> words;
    for (std::string& word : command) words.push_back(word.data());
    words.push_back(nullptr);
    execvp(words.front(), words.data());
    std::perror(words.front());
    _exit(126);
  }
  std::signal(SIGINT, SIG_IGN);
  const int status = external::reap(child);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int simulate(const SimulateArguments& arguments) {
  const io::TemporaryFolder folder;
  const std::string log = folder.path() + "/log";
  io::write_file(log, "");
  Names environment = external::simulator_environment(arguments.arch, arguments.waivers);
  environment.push_back("CONSISTENCY_SIMULATE_LOG=" + log);
  environment.push_back(fmt::format("CONSISTENCY_SCHEDULE={}", arguments.seed.value_or(0)));
  int code = run_in_foreground(arguments.command, environment);

  // Each line is an exit code and a message. They are said here, since a test runner hides what
  // its tests print.
  bool has_breach = false;
  for (const std::string& line : lines_of(io::read_file(log))) {
    fmt::print(stderr, "consistency-check: {}\n", line.substr(line.find(' ') + 1));
    has_breach |= line.starts_with('1');
    if (line.starts_with('3')) code = 3;
  }
  return has_breach ? 1 : code;
}

}  // namespace

Status run(const SimulateArguments& arguments, const Catalogue& /*catalogue*/) {
  std::exit(simulate(arguments));
}

}  // namespace consistency::app
