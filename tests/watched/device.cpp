// Takes the place of cuda/machine/device.cpp. The first finding ends the program, with exit 1.

#include "cuda/machine/device.hpp"

#include <fmt/format.h>

#include <cstring>
#include <mutex>

#include "cuda/translated/watched_device.hpp"

namespace consistency::cuda::sim {
namespace {

void exit_with(const std::string& message) {
  fmt::print(stderr, "{}\n", message);
  std::_Exit(1);
}

/// Made before main, because the watched kernels' static objects call the hooks too.
[[gnu::init_priority(101)]] checks::WatchedDevice watched(
    {[](const KernelFault& fault) { exit_with(fault.guard + ": " + fault.what()); }, exit_with});

class OneCallAtATime final : public Device {
 public:
  void execute(std::span<std::byte> memory, Seed schedule, const Work& work) override {
    static std::mutex watcher_in_use;
    const std::scoped_lock lock(watcher_in_use);
    Region& block =
        *watched.memory.allocate({"the call's memory", Region::Space::global, 1}, memory.size());
    std::memcpy(block.start, memory.data(), memory.size());
    seed_schedule(schedule);
    work(block.start);
    std::memcpy(memory.data(), block.start, memory.size());
    watched.memory.release(block);
  }
};

}  // namespace

Availability availability() { return {true, "the CUDA kernels on the CPU, watched for races"}; }
std::unique_ptr<Device> open() { return std::make_unique<OneCallAtATime>(); }

}  // namespace consistency::cuda::sim
