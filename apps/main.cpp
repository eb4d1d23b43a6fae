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

Status run_command(int argc, char** argv) {
  try {
    return std::visit([](const auto& command) { return dispatch(command); },
                      parse_arguments(argc, argv));
  } catch (const BadInput& error) {
    notify(error.what());
    return Status::bad_input;
  } catch (const std::exception& error) {
    notify(std::string("could not test: ") + error.what());
    return Status::could_not_test;
  }
}

/// `git bisect run` skips a commit on 125, and stops on 128.
int bisect_code(Status status) {
  return status == Status::could_not_test ? 125
         : status == Status::bad_input    ? 128
                                          : static_cast<int>(status);
}

}  // namespace
}  // namespace consistency::app

int main(int argc, char** argv) {
  using namespace consistency::app;
  keep_freed_memory();
  survive_failed_writes();
  const consistency::Status status = run_command(argc, argv);
  return is_for_bisect(argc, argv) ? bisect_code(status) : static_cast<int>(status);
}
