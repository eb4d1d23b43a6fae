#include "cuda/device/device.hpp"

#include <fmt/format.h>

#include <mutex>
#include <utility>
#include <vector>

#include "cuda/device/check.hpp"

namespace consistency::cuda::device {
namespace {

/// Checks a CUDA call that runs no kernel. A kernel fault seen here belongs to an earlier call, so
/// it becomes CannotTest.
void require(cudaError_t status, std::string_view action) {
  try {
    check(status, action);
  } catch (const KernelFault& fault) {
    throw CannotTest(
        fmt::format("the device is unusable after an earlier fault: {}", fault.what()));
  }
}

/// Device memory that only grows, and is kept until the process ends.
class Block {
 public:
  std::byte* reserve(std::size_t bytes) {
    if (bytes > capacity_) {
      capacity_ = 0;
      require(cudaFree(std::exchange(memory_, nullptr)), "freeing memory");
      require(cudaMalloc(&memory_, bytes),
              fmt::format("allocating {} bytes on the device for each of --jobs", bytes));
      capacity_ = bytes;
    }
    return static_cast<std::byte*>(memory_);
  }

 private:
  void* memory_ = nullptr;
  std::size_t capacity_ = 0;
};

/// One host thread's buffers and stream. Its copies overlap other threads' kernels and checks.
struct ThreadBuffers {
  Block on_device;
  cudaStream_t stream = nullptr;

  void copy(void* to, const void* from, std::size_t bytes) {
    if (stream == nullptr)
      require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
    require(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "starting a copy");
    require(cudaStreamSynchronize(stream), "copying");
  }
};

/// Borrows buffers for a thread's lifetime. They are reused, since allocating on a device is slow.
class Lease {
 public:
  ThreadBuffers lane;

  Lease() {
    const std::scoped_lock lock(mutex);
    if (idle.empty()) return;
    lane = idle.back();
    idle.pop_back();
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    const std::scoped_lock lock(mutex);
    idle.push_back(lane);
  }

 private:
  static inline std::mutex mutex;
  static inline std::vector<ThreadBuffers> idle;
};

/// The host's side of a call is ordinary memory. The guards read all of it, and pinned memory can
/// be far slower to read.
class CudaDevice final : public Device {
 public:
  void execute(std::span<std::byte> memory, Seed /*schedule*/, const Work& work) override {
    ThreadBuffers& lane = own_lane();
    std::byte* const on_device = lane.on_device.reserve(memory.size());
    lane.copy(on_device, memory.data(), memory.size());
    {
      // One call's kernels at a time, so that a fault is blamed on the right one.
      static std::mutex device_in_use;
      const std::scoped_lock lock(device_in_use);
      require(cudaStreamSynchronize(nullptr), "starting a call");
      work(on_device);
      check(cudaStreamSynchronize(nullptr), "running the kernels");
    }
    lane.copy(memory.data(), on_device, memory.size());
  }

 private:
  static ThreadBuffers& own_lane() {
    thread_local Lease lease;
    return lease.lane;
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
