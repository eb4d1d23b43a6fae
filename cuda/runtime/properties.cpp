// What the device says of itself, and of errors.

#include <fmt/format.h>

#include "cuda/runtime/device.hpp"

using namespace consistency;
using namespace consistency::cuda;
using namespace consistency::cuda::runtime;

namespace {

constexpr std::size_t memory_bytes = std::size_t{16} << 30;

cudaDeviceProp properties() {
  const Architecture& architecture = Device::get().architecture;
  cudaDeviceProp device{};
  fmt::format_to(device.name, "Simulated {}", architecture.name());
  device.major = architecture.number / 10;
  device.minor = architecture.number % 10;
  device.totalGlobalMem = memory_bytes;
  device.totalConstMem = 64 << 10;
  device.l2CacheSize = 1 << 20;
  device.memoryBusWidth = 256;
  device.memPitch = 0x7fffffff;
  device.textureAlignment = 512;
  device.multiProcessorCount = Architecture::multiprocessors;
  device.sharedMemPerBlock = Architecture::usual_shared_bytes;
  device.sharedMemPerBlockOptin = architecture.max_shared_bytes;
  device.reservedSharedMemPerBlock = architecture.number >= 80 ? 1024 : 0;
  device.sharedMemPerMultiprocessor =
      architecture.max_shared_bytes + device.reservedSharedMemPerBlock;
  device.regsPerBlock = device.regsPerMultiprocessor = 1 << 16;
  device.warpSize = sim::warp_size;
  device.maxThreadsPerBlock = device.maxThreadsDim[0] = device.maxThreadsDim[1] = 1024;
  device.maxThreadsDim[2] = 64;
  device.maxGridSize[0] = 0x7fffffff;
  device.maxGridSize[1] = device.maxGridSize[2] = 0xffff;
  device.maxThreadsPerMultiProcessor = 2048;
  device.maxBlocksPerMultiProcessor = 32;
  device.unifiedAddressing = device.managedMemory = device.canMapHostMemory =
      device.concurrentKernels = device.cooperativeLaunch = 1;
  return device;
}

struct ErrorWords {
  const char* name;
  const char* meaning;
};

ErrorWords words_for(cudaError_t error) {
#define SAYS(name, meaning)          \
  case name: return { #name, meaning \
    }
  switch (error) {
    SAYS(cudaSuccess, "no error");
    SAYS(cudaErrorInvalidValue, "invalid argument");
    SAYS(cudaErrorMemoryAllocation, "out of memory");
    SAYS(cudaErrorInvalidDevice, "there is only device 0");
    SAYS(cudaErrorInvalidSymbol, "no such device variable");
    SAYS(cudaErrorInvalidDeviceFunction, "no such kernel");
    SAYS(cudaErrorInvalidResourceHandle, "no such stream or event");
    SAYS(cudaErrorMissingConfiguration, "a kernel was called without a launch");
    SAYS(cudaErrorCooperativeLaunchTooLarge, "too many blocks for a cooperative launch");
    default: return {"cudaErrorUnknown", "a function that the simulator lacks has failed"};
  }
#undef SAYS
}

cudaError_t check_number(int device) {
  return device == 0 ? cudaSuccess : last_error() = cudaErrorInvalidDevice;
}

}  // namespace

extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error(), cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error(); }
const char* cudaGetErrorName(cudaError_t error) { return words_for(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return words_for(error).meaning; }

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaGetDevice(int* device) { return give(device, 0); }
cudaError_t cudaSetDevice(int device) { return check_number(device); }
cudaError_t cudaSetDeviceFlags(unsigned /*flags*/) { return cudaSuccess; }
cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }
cudaError_t cudaDeviceSetLimit(cudaLimit /*limit*/, size_t /*value*/) { return cudaSuccess; }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache /*choice*/) { return cudaSuccess; }
cudaError_t cudaDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/) { return give(can, 0); }
cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = memory_bytes;
  return cudaSuccess;
}

/// Each major version of CUDA has a struct of its own, and a symbol for it.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* given, int device) {
  *given = properties();
  return check_number(device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int number) {
  const cudaDeviceProp device = properties();
  const std::map<cudaDeviceAttr, std::size_t> known{
      {cudaDevAttrComputeCapabilityMajor, device.major},
      {cudaDevAttrComputeCapabilityMinor, device.minor},
      {cudaDevAttrMultiProcessorCount, device.multiProcessorCount},
      {cudaDevAttrWarpSize, device.warpSize},
      {cudaDevAttrMaxThreadsPerBlock, device.maxThreadsPerBlock},
      {cudaDevAttrMaxBlockDimX, device.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, device.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, device.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, device.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, device.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, device.maxGridSize[2]},
      {cudaDevAttrMaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, device.maxBlocksPerMultiProcessor},
      {cudaDevAttrMaxRegistersPerBlock, device.regsPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, device.regsPerMultiprocessor},
      {cudaDevAttrMaxSharedMemoryPerBlock, device.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, device.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, device.sharedMemPerMultiprocessor},
      {cudaDevAttrReservedSharedMemoryPerBlock, device.reservedSharedMemPerBlock},
      {cudaDevAttrTotalConstantMemory, device.totalConstMem},
      {cudaDevAttrL2CacheSize, device.l2CacheSize},
      {cudaDevAttrGlobalMemoryBusWidth, device.memoryBusWidth},
      {cudaDevAttrClockRate, 1'000'000},
      {cudaDevAttrMemoryClockRate, 1'000'000},
      {cudaDevAttrUnifiedAddressing, 1},
      {cudaDevAttrManagedMemory, 1},
      {cudaDevAttrCooperativeLaunch, 1}};
  // The rest are features, which the device lacks.
  *value = known.contains(attribute) ? static_cast<int>(known.at(attribute)) : 0;
  return check_number(number);
}
}
