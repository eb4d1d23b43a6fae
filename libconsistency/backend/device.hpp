#pragma once

#include <functional>
#include <span>

#include "libconsistency/random/stream.hpp"

namespace consistency {

/// Where kernels run. Each runner has its own.
class Device {
 public:
  using Work = std::function<void(std::byte* memory)>;

  virtual ~Device() = default;

  /// Where to lay out a call: page-aligned, unset, and good until this thread asks again.
  virtual std::span<std::byte> host_memory(std::size_t bytes);

  /// Calls `work` with the device's copy of `memory`, waits for it, and brings the bytes back.
  virtual void execute(std::span<std::byte> memory, Seed schedule, const Work& work) = 0;
};

class HostDevice final : public Device {
 public:
  void execute(std::span<std::byte> memory, Seed /*schedule*/, const Work& work) override {
    work(memory.data());
  }
};

}  // namespace consistency
