#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <thread>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "libconsistency/external/wire.hpp"
#include "ops/builtin.hpp"

namespace consistency::app {
namespace {

/// Stops malloc from returning freed memory to the system. The next seed needs it again, and the
/// page faults would cost more than most kernels do.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TOP_PAD, 64 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

const Catalogue& catalogue() {
  static const Catalogue builtins = ops::builtin_catalogue();
  return builtins;
}

template <class Command>
Status dispatch(const Command& command) {
  return run(command, catalogue());
}

Status dispatch(const Message& message) {
  print(message.text);
  return Status::pass;
}

Status dispatch(const ServeArguments& command);

int run_command_line(int argc, const char* const* argv) {
  const auto run_command = [&] {
    return std::visit([](const auto& command) { return dispatch(command); },
                      parse_arguments(argc, argv));
  };
  return exit_code_of(run_command, is_for_bisect(argc, argv));
}

/// Standard input is a socket. Each message is a command line as a JSON list, and each reply its
/// exit code. Workers outlive a command, so only the first pays for importing PyTorch.
Status dispatch(const ServeArguments& /*command*/) {
  // A long check must not outlive a test run that was killed.
  std::thread([] {
    pollfd socket{STDIN_FILENO, POLLRDHUP, 0};
    while (poll(&socket, 1, -1) < 0) {
    }
    std::_Exit(0);
  }).detach();
  while (const std::optional<external::Message> message = external::receive_message(STDIN_FILENO)) {
    const Json words = parse_json(message->text, "a command line");
    std::vector<const char*> argv;
    for (const Json& word : words.as_list()) argv.push_back(word.as_text().c_str());
    external::send_message(
        STDIN_FILENO, std::to_string(run_command_line(static_cast<int>(argv.size()), argv.data())));
  }
  return Status::pass;
}

}  // namespace
}  // namespace consistency::app

int main(int argc, char** argv) {
  using namespace consistency::app;
  keep_freed_memory();
  survive_failed_writes();
  return run_command_line(argc, argv);
}
