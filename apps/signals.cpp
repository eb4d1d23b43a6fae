#include "apps/console.hpp"

#include <csignal>
#include <cstdint>
#include <ctime>
#include <initializer_list>

namespace consistency::app {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<std::int64_t> first_signal_ms = 0;

void handle(std::initializer_list<int> signals, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  for (const int signal : signals) sigaction(signal, &action, nullptr);
}

/// `timeout` signals both the process and its group, so two signals close together count as one.
void interrupt(int signal) {
  constexpr std::int64_t same_request_ms = 100;
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const std::int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  interrupted = true;
  if (std::int64_t first = 0;
      first_signal_ms.compare_exchange_strong(first, now) || now - first < same_request_ms)
    return;
  handle({signal}, SIG_DFL);
  raise(signal);
}

}  // namespace

std::atomic<bool>& catch_interruptions() {
  handle({SIGINT, SIGTERM}, interrupt);
  return interrupted;
}

// A handler that does nothing, since child processes would inherit an ignored signal.
void survive_failed_writes() {
  handle({SIGPIPE, SIGXFSZ}, [](int /*signal*/) {});
}

}  // namespace consistency::app
