#pragma once

#include <functional>
#include <span>

#include "libconsistency/random/stream.hpp"

namespace consistency {

/// Where kernels run: the host, a GPU or the simulator. Each KernelBackend runner opens its own.
class Device {
 public:
  using Work = std::function<void(std::byte* memory)>;

  virtual ~Device() = default;

  /// Host memory to lay a call out in. It is page-aligned, uninitialised, and valid until this
  /// thread calls this again.
  static std::span<std::byte> host_memory(std::size_t bytes);

  /// Whether its kernels can reach any of the host's memory.
  virtual bool is_host() const { return false; }

  /// Calls `work` with the device's copy of `memory`, waits for it, and brings the bytes back.
  virtual void execute(std::span<std::byte> memory, Seed schedule, const Work& work) = 0;
};

class HostDevice final : public Device {
 public:
  bool is_host() const override { return true; }
  void execute(std::span<std::byte> memory, Seed /*schedule*/, const Work& work) override {
    work(memory.data());
  }
};

}  // namespace consistency
