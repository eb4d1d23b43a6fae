#include "cuda/device/device.hpp"

#include <fmt/core.h>

#include <mutex>

#include "cuda/device/check.hpp"

namespace consistency::cuda::device {
namespace {

class CudaDevice final : public Device {
 public:
  void execute(std::span<std::byte> memory, Seed /*schedule*/, const Work& work) override {
    // One call at a time, so that a fault is laid at the right kernel's door.
    static std::mutex device_in_use;
    const std::scoped_lock lock(device_in_use);
    if (cudaDeviceSynchronize() != cudaSuccess)
      throw CannotTest("the device is unusable after an earlier fault.");

    reserve(memory.size());
    check(cudaMemcpy(block_.get(), memory.data(), memory.size(), cudaMemcpyHostToDevice),
          "copying to the device");
    work(static_cast<std::byte*>(block_.get()));
    check(cudaDeviceSynchronize(), "running the kernels");
    check(cudaMemcpy(memory.data(), block_.get(), memory.size(), cudaMemcpyDeviceToHost),
          "copying from the device");
  }

 private:
  void reserve(std::size_t bytes) {
    if (bytes <= capacity_) return;
    capacity_ = 0;
    check(cudaFree(block_.release()), "freeing device memory");
    void* block = nullptr;
    check(cudaMalloc(&block, bytes), fmt::format("allocating {} bytes on the device", bytes));
    block_.reset(block);
    capacity_ = bytes;
  }

  /// The last free can only repeat an error that `execute` has reported.
  std::unique_ptr<void, decltype(&cudaFree)> block_{nullptr, cudaFree};
  std::size_t capacity_ = 0;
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
