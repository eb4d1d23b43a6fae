#include "apps/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "apps/console.hpp"

namespace consistency::app {
namespace {

constexpr std::chrono::milliseconds redraw_time{200};

std::string time_text(double seconds) {
  const auto whole = static_cast<Index>(std::ceil(seconds));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

Index terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress() : is_on_terminal_(is_capable_terminal(STDERR_FILENO)) {}

void Progress::advance(const SweepSummary& more, double done) {
  runs_ += more.runs;
  failed_ += more.failed;
  const Clock::time_point now = advanced_ = Clock::now();
  if (!is_on_terminal_ || now - drawn_ < redraw_time) return;

  const double seconds = std::chrono::duration<double>(now - start_).count();
  const double left = seconds * (1 - done) / done;
  std::string words =
      fmt::format("{:3.0f}%  {}, {} failed, {}/s", std::floor(100 * done), counted(runs_, "seed"),
                  failed_, rough_text(static_cast<double>(runs_) / seconds));
  if (left < 1e8) words += ", " + time_text(left) + " left";
  draw(done, words);
}

void Progress::linger(const Activity& activity) {
  const Clock::time_point now = Clock::now();
  const char* const stage = activity.stage;
  if (stage == nullptr || now - advanced_ < std::chrono::seconds(1) || now - drawn_ < redraw_time)
    return;
  const auto total = static_cast<double>(activity.total);
  const double done = total > 0 ? std::min(static_cast<double>(activity.done) / total, 1.0) : 0;
  std::string words = total > 0 ? fmt::format("{:3.0f}%  ", std::floor(100 * done)) : "";
  words += fmt::format("{}, {}", stage,
                       time_text(std::chrono::duration<double>(now - advanced_).count()));
  if (runs_ > 0) words += fmt::format(", after {}, {} failed", counted(runs_, "seed"), failed_);
  draw(done, words);
}

void Progress::draw(double done, const std::string& words) {
  drawn_ = Clock::now();
  // A line that wrapped could not be drawn over.
  const Index room = terminal_width() - 1;
  const Index width = std::min<Index>(room - std::ssize(words) - 1, 30);
  std::string bar;
  for (Index i = 0; i < width; ++i)
    bar += static_cast<double>(i) < std::floor(done * static_cast<double>(width)) ? "█" : "░";
  std::fputs(
      fmt::format("\r{}{}{}\x1b[K", bar, width > 0 ? " " : "", words.substr(0, room)).c_str(),
      stderr);
  is_showing_ = true;
}

void Progress::clear() {
  if (std::exchange(is_showing_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace consistency::app
