#pragma once

#include "cuda/checks/watcher.hpp"
#include "cuda/translated/runtime.hpp"

namespace consistency::cuda::checks {

/// The simulated device of translated kernels: its memory, the watcher, and what the CUDA runtime
/// remembers between launches. A worker makes one before it loads a kernel's library.
///
/// That library calls the runtime and the compiler's hooks with no argument that could name the
/// device. So they find it through `current`, and a process has only one at a time.
class WatchedDevice {
 public:
  explicit WatchedDevice(Watcher::Handlers handlers) : watcher(std::move(handlers)) {
    current = this;
  }
  WatchedDevice(const WatchedDevice&) = delete;
  WatchedDevice& operator=(const WatchedDevice&) = delete;
  ~WatchedDevice() { current = nullptr; }

  static inline constinit WatchedDevice* current = nullptr;

  /// Any access of the library's, by a kernel or by host code.
  void access(const void* address, std::size_t size, Access::Kind kind, const void* code,
              bool is_signal = false);

  Memory memory;
  Watcher watcher;
  std::map<const void*, std::size_t> dynamic_shared_limits;  ///< By kernel, where one was set.
  /// Its address never changes, since a file may declare it outside any kernel.
  Region* dynamic_shared = nullptr;

  std::string launch_site;
  std::uint64_t launches = 0;
  /// A launch's shared variables are known only as it touches them.
  std::size_t static_shared_bytes = 0, static_shared_limit = shared_bytes;
  /// The kernel's arguments that point to the host's stack or heap.
  std::vector<const void*> host_arguments;

 private:
  void count_shared(Region& region);
};

}  // namespace consistency::cuda::checks
