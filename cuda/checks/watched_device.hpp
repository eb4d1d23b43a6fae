#pragma once

#include "cuda/checks/watcher.hpp"

namespace consistency::cuda::checks {

/// A simulated device whose kernels are watched: its memory, the watcher, and what the CUDA runtime
/// remembers between launches. A worker makes one before it loads a kernel's library.
///
/// That library calls the runtime and the compiler's hooks with no argument that could name the
/// device. So they find it through `current`, and a process has only one at a time.
class WatchedDevice {
 public:
  explicit WatchedDevice(Watcher::Handlers handlers) : watcher(memory, std::move(handlers)) {
    current = this;
  }
  WatchedDevice(const WatchedDevice&) = delete;
  WatchedDevice& operator=(const WatchedDevice&) = delete;
  ~WatchedDevice() { current = nullptr; }

  static inline constinit WatchedDevice* current = nullptr;

  Memory memory;
  Watcher watcher;
  std::size_t dynamic_shared_limit = shared_bytes;
  /// Its address never changes, since a file may declare it outside any kernel.
  Region* dynamic_shared = nullptr;
  std::string launch_site;
};

}  // namespace consistency::cuda::checks
