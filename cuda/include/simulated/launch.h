#pragma once

#include "host_api.h"

using dim3 = consistency::cuda::sim::Dim3;
using consistency::cuda::sim::blockDim;
using consistency::cuda::sim::blockIdx;
using consistency::cuda::sim::gridDim;
using consistency::cuda::sim::threadIdx;

// What the translator turns launches and declarations into.
namespace consistency::cuda::user {

#ifdef CONSISTENCY_FLUSHES_SUBNORMALS
inline constexpr bool flushes_subnormals = true;
#else
inline constexpr bool flushes_subnormals = false;
#endif

/// A launch's argument that is spelled 0, which may be a number or a null pointer.
struct LiteralZero {
  template <class T>
  operator T() const {
    return T{};
  }
};

inline int as_number(LiteralZero) { return 0; }
template <class T>
const T& as_number(const T& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): used within the call.
}

template <class T>
void note_if_pointer(const T& argument) {
  if constexpr (std::is_convertible_v<T, const void*> && std::is_pointer_v<T>)
    checks::note_argument(argument);
}

/// The arguments only delay the choice, so that an overloaded name is no error.
template <class... Parameters>
const void* address_of(void (*kernel)(Parameters...), const auto&... /*arguments*/) {
  return reinterpret_cast<const void*>(kernel);
}

template <class Address, class Kernel>
auto launcher(const char* name, sim::Site site, Address address, Kernel kernel, dim3 grid,
              dim3 block, size_t shared_bytes = 0, cudaStream_t /*stream*/ = nullptr) {
  return [=](auto... arguments) {
    (note_if_pointer(arguments), ...);
    const auto thread = [&] { kernel(arguments...); };
    using Thread = decltype(thread);
    checks::launch(name, address(0), site, grid, block, shared_bytes, flushes_subnormals,
                   {[](const void* closure) { (*static_cast<Thread*>(closure))(); }, &thread});
  };
}

template <class T>
T& static_shared(const char* name) {
  return *static_cast<T*>(
      checks::shared_variable(name, sizeof(T), sizeof(std::remove_all_extents_t<T>)));
}

template <class T>
T& dynamic_shared(const char* name) {
  return *static_cast<T*>(checks::dynamic_shared(name, sizeof(std::remove_all_extents_t<T>)));
}

inline void check_bounds(unsigned max_threads, unsigned /*min_blocks*/ = 0,
                         unsigned /*cluster*/ = 0) {
  checks::check_launch_bounds(max_threads);
}

}  // namespace consistency::cuda::user

[[noreturn]] inline void __trap(CONSISTENCY_HERE) {
  consistency::cuda::checks::trap("a thread called __trap", {file, line});
}

// assert's own report would not say that it was a kernel's.
#define __assert_fail(condition, file, line, function) \
  consistency::cuda::checks::trap("the assertion " condition " failed", {file, line})
