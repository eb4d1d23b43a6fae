#pragma once

#include <cuda_runtime_api.h>

#include <mutex>
#include <utility>

#include "cuda/ptx/engine.hpp"

// A stand-in for libcudart, whose one device is the PTX engine.
namespace consistency::cuda::runtime {

using checks::Streams;
using sim::Region;

/// Gives words such as "cudaMemcpy at k.cu:7", when they are needed.
using Description = std::function<std::string()>;

/// The process's device. It is made at the first call, and is never destroyed, since programs free
/// memory from the destructors of their static objects.
class Device : public ptx::Machine {
 public:
  static Device& get();

  std::recursive_mutex mutex;
  /// In a worker, a fault is its reply. Otherwise it goes to standard error.
  std::optional<int> socket;
  /// Of the next launch's order of threads. It is kept here, since any host thread may launch.
  std::uint64_t seed = 0;

  /// Throws `cudaErrorInvalidResourceHandle` for a stream that was never made, or is destroyed.
  Streams::Id id_of(cudaStream_t stream) const;
  cudaStream_t make_stream(std::string name, bool is_blocking);
  void enqueue(cudaStream_t stream, Description work);
  void wait_for(cudaStream_t stream);

  /// Where the bytes at a pointer of either side really are. If they are the device's, they are
  /// checked as part of the work that was enqueued last.
  std::byte* transferred(const void* pointer, std::size_t bytes, bool is_written);
  bool is_device_memory(const void* pointer) const;

  /// What the report is to say of the work since `forget_notes`.
  std::vector<std::string> notes() const;
  void forget_notes();

 private:
  Device();

  Streams::Id last_stream_ = 0x100;
};

/// The line of the user's code from which the runtime is being called.
Description caller();
/// `what`, and that line.
Description described(const char* what);

cudaError_t& last_error();

/// Runs the body of a runtime function, which may throw its cudaError_t.
cudaError_t guarded(const std::function<void(Device&)>& body);

inline void require(bool condition, cudaError_t error = cudaErrorInvalidValue) {
  if (!condition) throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

/// Sets a result that the caller passed by pointer.
template <class T, class Value>
cudaError_t give(T* result, Value value) {
  if (result == nullptr) return last_error() = cudaErrorInvalidValue;
  *result = static_cast<T>(value);
  return cudaSuccess;
}

struct Configuration {
  dim3 grid, block;
  std::size_t shared_bytes;
  cudaStream_t stream;
  Description site;
  bool is_cooperative = false;
};

void launch(Device& device, const ptx::Kernel& kernel, const Configuration& configuration,
            void* const* arguments);

}  // namespace consistency::cuda::runtime
