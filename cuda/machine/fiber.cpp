#include "cuda/machine/fiber.hpp"

#include <boost/context/preallocated.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace consistency::cuda::sim {
namespace {

constexpr std::size_t stack_bytes = std::size_t{128} << 10;

// AddressSanitizer must be told of each change of stack.
#ifdef __SANITIZE_ADDRESS__
constexpr auto start_switch = __sanitizer_start_switch_fiber;
constexpr auto finish_switch = __sanitizer_finish_switch_fiber;
constexpr auto forget_frames = __asan_unpoison_memory_region;
#else
constexpr auto start_switch = [](auto... /*arguments*/) {};
constexpr auto finish_switch = start_switch;
constexpr auto forget_frames = start_switch;
#endif

}  // namespace

Fiber::Fiber(std::function<void(Fiber&)> job) : job_(std::move(job)) {
  boost::context::protected_fixedsize_stack allocator(stack_bytes);
  const boost::context::stack_context stack = allocator.allocate();
  own_stack_ = {static_cast<char*>(stack.sp) - stack.size, stack.size};
  self_ = {std::allocator_arg, boost::context::preallocated(stack.sp, stack.size, stack), allocator,
           [this](boost::context::fiber&& caller) {
             finish_switch(nullptr, &caller_stack_.bottom, &caller_stack_.size);
             caller_ = std::move(caller);
             while (!retiring_) {
               job_(*this);
               suspend();
             }
             start_switch(nullptr, caller_stack_.bottom, caller_stack_.size);
             return std::move(caller_);
           }};
}

Fiber::~Fiber() {
  retiring_ = true;
  resume();
  forget_frames(own_stack_.bottom, own_stack_.size);
}

void Fiber::resume() {
  void* frames = nullptr;
  start_switch(&frames, own_stack_.bottom, own_stack_.size);
  self_ = std::move(self_).resume();
  finish_switch(frames, nullptr, nullptr);
}

void Fiber::suspend() {
  void* frames = nullptr;
  start_switch(&frames, caller_stack_.bottom, caller_stack_.size);
  caller_ = std::move(caller_).resume();
  finish_switch(frames, &caller_stack_.bottom, &caller_stack_.size);
}

}  // namespace consistency::cuda::sim
