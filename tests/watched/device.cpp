// Takes the place of cuda/machine/device.cpp. The first finding ends the program, with exit 1.

#include "cuda/machine/device.hpp"

#include <fmt/core.h>

#include <cstring>
#include <mutex>

#include "cuda/checks/watcher.hpp"

namespace consistency::cuda::sim {
namespace {

class WatchedDevice final : public Device {
 public:
  void execute(std::span<std::byte> memory, Seed schedule, const Work& work) override {
    static std::mutex watcher_in_use;
    const std::scoped_lock lock(watcher_in_use);
    checks::Watcher::instance().on_fault = [](const KernelFault& fault) {
      fmt::print(stderr, "{}: {}\n", fault.guard, fault.what());
      std::_Exit(1);
    };
    checks::Region& block =
        *checks::allocate({"the call's memory", checks::Region::Space::global, 1}, memory.size());
    std::memcpy(block.start, memory.data(), memory.size());
    seed_schedule(schedule);
    work(block.start);
    std::memcpy(memory.data(), block.start, memory.size());
    release(block);
  }
};

}  // namespace

Availability availability() { return {true, "the CUDA kernels on the CPU, watched for races"}; }
std::unique_ptr<Device> open() { return std::make_unique<WatchedDevice>(); }

}  // namespace consistency::cuda::sim
