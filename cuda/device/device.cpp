#include "cuda/device/device.hpp"

#include <fmt/core.h>

#include <mutex>
#include <utility>

#include "cuda/device/check.hpp"

namespace consistency::cuda::device {
namespace {

/// The device's memory for a call. It is kept until the process ends.
class Block {
 public:
  std::byte* reserve(std::size_t bytes) {
    if (bytes > capacity_) {
      capacity_ = 0;
      check(cudaFree(std::exchange(memory_, nullptr)), "freeing device memory");
      check(cudaMalloc(&memory_, bytes), fmt::format("allocating {} bytes on the device", bytes));
      capacity_ = bytes;
    }
    return static_cast<std::byte*>(memory_);
  }

 private:
  void* memory_ = nullptr;
  std::size_t capacity_ = 0;
};

class CudaDevice final : public Device {
 public:
  void execute(std::span<std::byte> memory, Seed /*schedule*/, const Work& work) override {
    // One call at a time, so that a fault is blamed on the right kernel.
    static std::mutex device_in_use;
    static Block block;
    const std::scoped_lock lock(device_in_use);
    if (cudaDeviceSynchronize() != cudaSuccess)
      throw CannotTest("the device is unusable after an earlier fault.");

    std::byte* const on_device = block.reserve(memory.size());
    check(cudaMemcpy(on_device, memory.data(), memory.size(), cudaMemcpyHostToDevice),
          "copying to the device");
    work(on_device);
    check(cudaDeviceSynchronize(), "running the kernels");
    check(cudaMemcpy(memory.data(), on_device, memory.size(), cudaMemcpyDeviceToHost),
          "copying from the device");
  }
};

Availability probe() {
  int count = 0;  // Without a driver the call leaves this unwritten.
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count == 0) status = cudaErrorNoDevice;
  cudaDeviceProp properties{};
  if (status == cudaSuccess) status = cudaGetDeviceProperties(&properties, 0);
  if (status == cudaSuccess) {
    return {true, fmt::format("{} (sm_{}{})", properties.name, properties.major, properties.minor)};
  }
  int driver = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0) {
    return {false, "no NVIDIA driver is installed"};
  }
  return {false, cudaGetErrorString(status)};
}

}  // namespace

Availability availability() {
  static const Availability probed = probe();
  return probed;
}

std::unique_ptr<Device> open() { return std::make_unique<CudaDevice>(); }

}  // namespace consistency::cuda::device
