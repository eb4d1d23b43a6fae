#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "libconsistency/core/shape.hpp"
#include "libconsistency/core/vectorised.hpp"

// Threads within one seed, for when there are more cores than seeds to run.
namespace consistency {

/// Lets this thread's loops use `threads` threads, while this object lives.
class ThreadTeam {
 public:
  explicit ThreadTeam(unsigned threads) : before_(std::exchange(current, threads)) {}
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam() { current = before_; }

  static unsigned size() { return current; }

  /// Calls `task(0)` to `task(count - 1)` in any order. If any of them throws, one of the
  /// exceptions is rethrown.
  static void run(Index count, const std::function<void(Index)>& task);

 private:
  static inline constinit thread_local unsigned current = 1;
  unsigned before_;
};

/// The fewest iterations of a cheap loop that are worth handing to another thread.
inline constexpr Index light_grain = 1 << 15;

/// The grain for a loop whose items each cover `elements` elements.
constexpr Index grain_for(Index elements) { return light_grain / std::max<Index>(elements, 1) + 1; }

/// Calls `body(first, end)` for each piece of [0, count). The pieces do not depend on the number of
/// threads.
template <class Body>
void in_parallel(Index count, Index grain, const Body& body) {
  if (count <= grain) return body(Index{0}, count);
  ThreadTeam::run((count + grain - 1) / grain,
                  [&](Index piece) { body(piece * grain, std::min(count, (piece + 1) * grain)); });
}

template <class T>
void fill_in_parallel(T* data, Index count, T value) {
  in_parallel(count, light_grain, [=](Index first, Index end) {
    vectorised([=] { std::fill(data + first, data + end, value); });
  });
}

}  // namespace consistency
