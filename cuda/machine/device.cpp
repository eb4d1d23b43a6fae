#include "cuda/machine/device.hpp"

#include "cuda/machine/scheduler.hpp"

namespace consistency::cuda::sim {
namespace {

class SimulatedDevice final : public Device {
 public:
  void execute(std::span<std::byte> memory, Seed schedule, const Work& work) override {
    seed_schedule(schedule);
    work(memory.data());
  }
};

}  // namespace

Availability availability() {
  return {true, std::string("the CUDA kernels on the CPU, ") +
                    (fuses_multiply_add() ? "with" : "without") + " fused multiply-adds"};
}

std::unique_ptr<Device> open() { return std::make_unique<SimulatedDevice>(); }

}  // namespace consistency::cuda::sim
