#include <malloc.h>
#include "apps/commands.hpp"
#include "apps/console.hpp"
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

template <class Command>
Status dispatch(const Command& command) {
  return run(command, ops::builtin_catalogue());
}

Status dispatch(const Message& message) {
  print(message.text);
  return Status::pass;
}

}  // namespace
}  // namespace consistency::app

int main(int argc, char** argv) {
  using namespace consistency::app;
  keep_freed_memory();
  survive_failed_writes();
  const auto run_command = [&] {
    return std::visit([](const auto& command) { return dispatch(command); },
                      parse_arguments(argc, argv));
  };
  return exit_code_of(run_command, is_for_bisect(argc, argv));
}
