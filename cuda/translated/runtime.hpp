#pragma once

#include <cstddef>

#include "cuda/machine/scheduler.hpp"

// What the headers in cuda/include call, from a kernel's library, in the worker.
#pragma GCC visibility push(default)
namespace consistency::cuda::checks {

/// The limit on a block's shared memory without a request, and with one.
inline constexpr std::size_t shared_bytes = 48 << 10;
std::size_t shared_bytes_on_request();

/// Called before a launch, for each argument that is a pointer.
void note_argument(const void* pointer);
/// `address` is null where overloads or deduced template arguments hide it.
void launch(const char* kernel, const void* address, sim::Site site, sim::Dim3 grid,
            sim::Dim3 block, std::size_t dynamic_shared_bytes, bool flushes_subnormals,
            sim::ThreadBody body);
void check_launch_bounds(unsigned max_threads);
/// For cudaFuncSetAttribute.
bool allow_dynamic_shared(const void* kernel, std::size_t bytes);

void* shared_variable(const char* name, std::size_t bytes, std::size_t element_bytes);
void* dynamic_shared(const char* name, std::size_t element_bytes);

/// Null where there is no room.
void* allocate_global(std::size_t bytes, bool is_managed);
bool free_global(void* address);
/// cudaMemcpy and cudaMemset, which must stay inside an allocation.
void copy(void* to, const void* from, std::size_t bytes);
void fill(void* to, int byte, std::size_t bytes);

/// Called just before an atomic update. `is_retried` is for a swap, a minimum or a maximum.
void note_atomic(const void* address, std::size_t bytes, bool is_integer, bool is_retried);
bool is_shared(const void* address);

[[noreturn]] void trap(const char* what, sim::Site site);
/// Ends the run with exit 3.
[[noreturn]] void unsupported(const char* what, sim::Site site);

}  // namespace consistency::cuda::checks
#pragma GCC visibility pop
