#include <cstring>

#include "cuda/runtime/device.hpp"

using namespace consistency::cuda::runtime;

namespace {

cudaError_t allocate(void** pointer, std::size_t bytes, const char* name, Region::Space space) {
  return guarded([&](Device& device) {
    require(pointer != nullptr);
    *pointer = nullptr;
    if (bytes == 0) return;
    // What the host writes to its own side of memory is not seen.
    const Region* const region =
        device.memory.allocate({.name = name,
                                .space = space,
                                .element_bytes = 1,
                                .starts_unset = space == Region::Space::global},
                               bytes);
    require(region != nullptr, cudaErrorMemoryAllocation);
    *pointer = std::bit_cast<void*>(region->address);
  });
}

cudaError_t release(void* pointer, bool waits) {
  return guarded([&](Device& device) {
    if (pointer == nullptr) return;
    Region* const region = device.memory.region_near(pointer);
    require(region != nullptr && region->offset_of(pointer) == 0 &&
            region->space != Region::Space::freed);
    if (waits) device.watcher.streams.synchronize_device();
    device.watcher.streams.forget(region->address, region->bytes);
    device.memory.release(*region);
  });
}

struct Rows {
  std::size_t bytes, count = 1, to_pitch = 0, from_pitch = 0;
};

bool is_pageable(const Device& device, const void* pointer) {
  return !device.is_device_memory(pointer);
}

bool is_on_host(const Device& device, const void* pointer) {
  const Region* const region = device.memory.region_near(pointer);
  return region == nullptr || region->space == Region::Space::managed;
}

/// Without a stream it is one of the synchronous functions.
cudaError_t copy(const char* function, void* to, const void* from, Rows rows,
                 std::optional<cudaStream_t> stream) {
  return guarded([&](Device& device) {
    device.enqueue(stream.value_or(nullptr), described(function));
    for (std::size_t row = 0; row < rows.count && rows.bytes > 0; ++row) {
      const std::byte* const source = device.transferred(
          static_cast<const char*>(from) + row * rows.from_pitch, rows.bytes, false);
      std::memmove(
          device.transferred(static_cast<char*>(to) + row * rows.to_pitch, rows.bytes, true),
          source, rows.bytes);
    }
    if (stream ? is_pageable(device, to) : is_on_host(device, to) || is_on_host(device, from))
      device.wait_for(stream.value_or(nullptr));
  });
}

cudaError_t fill(const char* function, void* to, int byte, Rows rows, cudaStream_t stream) {
  return guarded([&](Device& device) {
    device.enqueue(stream, described(function));
    for (std::size_t row = 0; row < rows.count && rows.bytes > 0; ++row) {
      require(device.is_device_memory(to));
      std::memset(
          device.transferred(static_cast<char*>(to) + row * rows.to_pitch, rows.bytes, true), byte,
          rows.bytes);
    }
  });
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return allocate(pointer, bytes, "an allocation of cudaMalloc", Region::Space::global);
}
cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(pointer, bytes);
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate(pointer, bytes, "an allocation of cudaMallocManaged", Region::Space::managed);
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return allocate(pointer, bytes, "an allocation of cudaMallocHost", Region::Space::managed);
}
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return cudaMallocHost(pointer, bytes);
}
cudaError_t cudaHostGetDevicePointer(void** pointer, void* on_host, unsigned /*flags*/) {
  return give(pointer, on_host);
}

cudaError_t cudaFree(void* pointer) { return release(pointer, true); }
cudaError_t cudaFreeHost(void* pointer) { return release(pointer, true); }
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t /*stream*/) {
  return release(pointer, false);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/) {
  return copy("cudaMemcpy", to, from, {bytes}, {});
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return copy("cudaMemcpyAsync", to, from, {bytes}, stream);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind /*kind*/) {
  return copy("cudaMemcpy2D", to, from, {width, height, to_pitch, from_pitch}, {});
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind /*kind*/,
                              cudaStream_t stream) {
  return copy("cudaMemcpy2DAsync", to, from, {width, height, to_pitch, from_pitch}, stream);
}

cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  return fill("cudaMemset", to, byte, {bytes}, nullptr);
}
cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  return fill("cudaMemsetAsync", to, byte, {bytes}, stream);
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return fill("cudaMemset2D", to, byte, {width, height, pitch}, nullptr);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height,
                              cudaStream_t stream) {
  return fill("cudaMemset2DAsync", to, byte, {width, height, pitch}, stream);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return guarded([&](Device& device) {
    *attributes = {};
    if (is_pageable(device, pointer)) return;
    const bool is_shared = is_on_host(device, pointer);
    attributes->type = is_shared ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
    attributes->devicePointer = const_cast<void*>(pointer);
    attributes->hostPointer = is_shared ? attributes->devicePointer : nullptr;
  });
}
}
