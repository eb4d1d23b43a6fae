#pragma once

// The runtime's host functions. All work is done at once, so streams and events order nothing.

enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorNotReady = 600,
  cudaErrorNotSupported = 801,
  cudaErrorUnknown = 999
};
using cudaError_t = cudaError;
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout
};
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};
enum {
  cudaStreamDefault = 0,
  cudaStreamNonBlocking = 1,
  cudaEventDefault = 0,
  cudaEventDisableTiming = 2,
  cudaHostAllocDefault = 0,
  cudaSharedmemCarveoutMaxShared = 100
};
inline constexpr CUstream_st* cudaStreamPerThread = nullptr;
inline constexpr CUstream_st* cudaStreamLegacy = nullptr;

/// Compute capability 8.0, with few multiprocessors, so that a persistent kernel stays small.
struct cudaDeviceProp {
  char name[256] = "consistency-check simulator";
  int major = 8, minor = 0;
  int multiProcessorCount = 4;
  int warpSize = 32;
  int maxThreadsPerBlock = 1024, maxThreadsPerMultiProcessor = 2048,
      maxBlocksPerMultiProcessor = 32;
  int maxThreadsDim[3] = {1024, 1024, 64};
  int maxGridSize[3] = {INT_MAX, 65535, 65535};
  int regsPerBlock = 65536, regsPerMultiprocessor = 65536;
  size_t sharedMemPerBlock = consistency::cuda::checks::shared_bytes;
  size_t sharedMemPerBlockOptin = consistency::cuda::checks::shared_bytes_on_request();
  size_t sharedMemPerMultiprocessor = 164 << 10;
  size_t totalGlobalMem = size_t{1} << 32, totalConstMem = 65536;
  int l2CacheSize = 1 << 20;
  int clockRate = 1000000, memoryClockRate = 1000000, memoryBusWidth = 512;
};

enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor,
  cudaDevAttrWarpSize,
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
  cudaDevAttrMaxGridDimX,
  cudaDevAttrL2CacheSize,
};

namespace consistency::cuda::user {

inline cudaError_t last_error = cudaSuccess;

inline cudaError_t status(bool succeeded, cudaError_t otherwise = cudaErrorInvalidValue) {
  return succeeded ? cudaSuccess : last_error = otherwise;
}

template <class T, class Value>
cudaError_t give(T* out, Value value) {
  *out = static_cast<T>(value);
  return cudaSuccess;
}

template <class T>
cudaError_t give_memory(T** out, void* memory) {
  *out = static_cast<T*>(memory);
  return status(memory != nullptr, cudaErrorMemoryAllocation);
}

}  // namespace consistency::cuda::user

inline cudaError_t cudaGetLastError() {
  return std::exchange(consistency::cuda::user::last_error, cudaSuccess);
}
inline cudaError_t cudaPeekAtLastError() { return consistency::cuda::user::last_error; }
inline const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  return error == cudaSuccess ? "no error" : "invalid argument";
}
inline const char* cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

inline cudaError_t cudaGetDeviceCount(int* count) {
  return consistency::cuda::user::give(count, 1);
}
inline cudaError_t cudaGetDevice(int* device) { return consistency::cuda::user::give(device, 0); }
inline cudaError_t cudaSetDevice(int device) {
  return consistency::cuda::user::status(device == 0);
}
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return consistency::cuda::user::give(properties, cudaDeviceProp());
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const cudaDeviceProp p;
  const long values[] = {p.maxThreadsPerBlock,
                         long(p.sharedMemPerBlock),
                         long(p.sharedMemPerBlockOptin),
                         long(p.sharedMemPerMultiprocessor),
                         p.warpSize,
                         p.multiProcessorCount,
                         p.maxThreadsPerMultiProcessor,
                         p.major,
                         p.minor,
                         p.maxGridSize[0],
                         p.l2CacheSize};
  return consistency::cuda::user::give(value, values[attribute]);
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel kernel, cudaFuncAttribute attribute, int value) {
  return consistency::cuda::user::status(attribute != cudaFuncAttributeMaxDynamicSharedMemorySize ||
                                         consistency::cuda::checks::allow_dynamic_shared(
                                             reinterpret_cast<const void*>(kernel), value));
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int threads,
                                                          size_t) {
  return consistency::cuda::user::give(blocks, threads > 64 ? 2048 / threads : 32);
}

template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Kernel, size_t = 0,
                                               int most = 0) {
  *threads = most > 0 && most < 256 ? most : 256;
  return consistency::cuda::user::give(blocks, 8);
}

template <class T>
cudaError_t cudaMalloc(T** out, size_t bytes) {
  return consistency::cuda::user::give_memory(
      out, consistency::cuda::checks::allocate_global(bytes, false));
}

template <class T>
cudaError_t cudaMallocAsync(T** out, size_t bytes, cudaStream_t) {
  return cudaMalloc(out, bytes);
}

template <class T>
cudaError_t cudaMallocManaged(T** out, size_t bytes, unsigned = 0) {
  return consistency::cuda::user::give_memory(
      out, consistency::cuda::checks::allocate_global(bytes, true));
}

template <class T>
cudaError_t cudaMallocHost(T** out, size_t bytes, unsigned = 0) {
  return cudaMallocManaged(out, bytes);
}

template <class T>
cudaError_t cudaHostAlloc(T** out, size_t bytes, unsigned) {
  return cudaMallocManaged(out, bytes);
}

inline cudaError_t cudaFree(void* memory) {
  return consistency::cuda::user::status(consistency::cuda::checks::free_global(memory));
}
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }
inline cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

CONSISTENCY_INLINE cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                                          cudaStream_t = nullptr) {
  consistency::cuda::checks::copy(to, from, bytes);
  return cudaSuccess;
}

CONSISTENCY_INLINE cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from,
                                            size_t from_pitch, size_t width, size_t height,
                                            cudaMemcpyKind kind, cudaStream_t = nullptr) {
  for (size_t row = 0; row < height; ++row)
    cudaMemcpy(static_cast<char*>(to) + row * to_pitch,
               static_cast<const char*>(from) + row * from_pitch, width, kind);
  return cudaSuccess;
}

CONSISTENCY_INLINE cudaError_t cudaMemset(void* to, int byte, size_t bytes,
                                          cudaStream_t = nullptr) {
  consistency::cuda::checks::fill(to, byte, bytes);
  return cudaSuccess;
}

template <class T>
cudaError_t cudaMemcpyToSymbol(T& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  if (offset + bytes > sizeof symbol) return consistency::cuda::user::status(false);
  return cudaMemcpy(reinterpret_cast<char*>(&symbol) + offset, from, bytes, kind);
}

template <class T>
cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  if (offset + bytes > sizeof symbol) return consistency::cuda::user::status(false);
  return cudaMemcpy(to, reinterpret_cast<const char*>(&symbol) + offset, bytes, kind);
}

#define cudaMemcpyAsync cudaMemcpy
#define cudaMemcpy2DAsync cudaMemcpy2D
#define cudaMemsetAsync cudaMemset
#define cudaMemcpyToSymbolAsync cudaMemcpyToSymbol
#define cudaMemcpyFromSymbolAsync cudaMemcpyFromSymbol

#define CONSISTENCY_DOES_NOTHING(name)    \
  template <class... Arguments>           \
  cudaError_t name(const Arguments&...) { \
    return cudaSuccess;                   \
  }
CONSISTENCY_DOES_NOTHING(cudaDeviceSynchronize)
CONSISTENCY_DOES_NOTHING(cudaDeviceReset)
CONSISTENCY_DOES_NOTHING(cudaFuncSetCacheConfig)
CONSISTENCY_DOES_NOTHING(cudaStreamDestroy)
CONSISTENCY_DOES_NOTHING(cudaStreamQuery)
CONSISTENCY_DOES_NOTHING(cudaStreamSynchronize)
CONSISTENCY_DOES_NOTHING(cudaStreamWaitEvent)
CONSISTENCY_DOES_NOTHING(cudaEventDestroy)
CONSISTENCY_DOES_NOTHING(cudaEventRecord)
CONSISTENCY_DOES_NOTHING(cudaEventSynchronize)
#undef CONSISTENCY_DOES_NOTHING

inline cudaError_t cudaStreamCreate(cudaStream_t* stream, unsigned = 0, int = 0) {
  return consistency::cuda::user::give(stream, nullptr);
}
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned = 0) {
  return consistency::cuda::user::give(event, nullptr);
}
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  return consistency::cuda::user::give(milliseconds, 0);
}
#define cudaStreamCreateWithFlags cudaStreamCreate
#define cudaStreamCreateWithPriority cudaStreamCreate
#define cudaEventCreateWithFlags cudaEventCreate
