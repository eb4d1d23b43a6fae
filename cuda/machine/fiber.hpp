#pragma once

#include <boost/context/fiber.hpp>
#include <functional>

namespace consistency::cuda::sim {

/// A stack on which `job` can be suspended. Each time the job ends, the fiber waits to run it
/// again.
class Fiber {
 public:
  explicit Fiber(std::function<void(Fiber&)> job);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  /// The job must not be suspended midway.
  ~Fiber();

  /// From outside: starts or continues the job, and returns when it suspends or ends.
  void resume();
  /// From inside the job.
  void suspend();

 private:
  struct Stack {
    const void* bottom = nullptr;
    std::size_t size = 0;
  };

  std::function<void(Fiber&)> job_;
  boost::context::fiber self_;
  boost::context::fiber caller_;
  Stack own_stack_;
  Stack caller_stack_;
  bool retiring_ = false;
};

}  // namespace consistency::cuda::sim
