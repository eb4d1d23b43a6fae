// What nvcc's host code calls to register and launch its kernels, and what is asked about those.

#include "cuda/runtime/device.hpp"
#include "cuda/runtime/fatbin.hpp"

using namespace consistency;
using namespace consistency::cuda;
using namespace consistency::cuda::runtime;

namespace {

/// A program registers thousands of kernels that it never runs, so none is read before its use.
struct Binary {
  const std::byte* fatbin;
  std::unique_ptr<ptx::Image> loaded = nullptr;
  std::vector<std::pair<void**, const char*>> managed = {};

  ptx::Image& image(Device& device) {
    if (!loaded)
      loaded = std::make_unique<ptx::Image>(ptx_in(fatbin, device.architecture.number), device);
    return *loaded;
  }
};

struct Registered {
  Binary* binary;
  const char* name;
};

/// Kernels and variables, by their twins on the host.
std::unordered_map<const void*, Registered>& registry() {
  static auto* const all = new std::unordered_map<const void*, Registered>();
  return *all;
}

Binary& binary_of(void** handle) { return *reinterpret_cast<Binary*>(handle); }

void add(void** handle, const void* twin, const char* name) {
  guarded([&](Device&) { registry()[twin] = {&binary_of(handle), name}; });
}

ptx::Kernel& kernel_of(Device& device, const void* function) {
  const auto found = registry().find(function);
  require(found != registry().end(), cudaErrorInvalidDeviceFunction);
  const auto [binary, name] = found->second;
  try {
    ptx::Kernel* const kernel = binary->image(device).kernel(name);
    require(kernel != nullptr, cudaErrorInvalidDeviceFunction);
    return *kernel;
  } catch (const std::runtime_error& error) {
    device.watcher.refuse("the simulator cannot run " + ptx::plain_name(name) + ": " +
                          error.what());
  }
}

const Region& variable_of(Device& device, const void* symbol) {
  const auto found = registry().find(symbol);
  require(found != registry().end(), cudaErrorInvalidSymbol);
  const Region* const region = found->second.binary->image(device).variable(found->second.name);
  require(region != nullptr, cudaErrorInvalidSymbol);
  return *region;
}

/// Null, with the error set, if there is no such symbol.
char* address_in(const void* symbol, std::size_t offset) {
  char* address = nullptr;
  guarded([&](Device& device) {
    address = std::bit_cast<char*>(variable_of(device, symbol).address + offset);
  });
  return address;
}

cudaError_t launch_function(const void* function, const Configuration& configuration,
                            void** arguments) {
  return guarded([&](Device& device) {
    launch(device, kernel_of(device, function), configuration, arguments);
  });
}

thread_local std::vector<Configuration> configurations;
thread_local Description popped_site;

Description launch_site() { return popped_site ? std::exchange(popped_site, nullptr) : caller(); }

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  struct Wrapper {
    int magic, version;
    const std::byte* fatbin;
  };
  return reinterpret_cast<void**>(new Binary{static_cast<const Wrapper*>(wrapper)->fatbin});
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}
void __cudaUnregisterFatBinary(void** /*handle*/) {}

void __cudaRegisterFunction(void** handle, const char* twin, char* /*unused*/, const char* name) {
  add(handle, twin, name);
}
void __cudaRegisterVar(void** handle, char* twin, char* /*unused*/, const char* name) {
  add(handle, twin, name);
}

void __cudaRegisterManagedVar(void** handle, void** pointer, char* /*unused*/, const char* name) {
  binary_of(handle).managed.emplace_back(pointer, name);
}

char __cudaInitModule(void** handle) {
  guarded([&](Device& device) {
    for (const auto& [pointer, name] : binary_of(handle).managed) {
      if (const Region* const region = binary_of(handle).image(device).variable(name))
        *pointer = region->start;
    }
  });
  return 1;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream, caller()});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       cudaStream_t* stream) {
  if (configurations.empty()) return last_error() = cudaErrorMissingConfiguration;
  Configuration& top = configurations.back();
  std::tie(*grid, *block, *shared_bytes, *stream, popped_site) =
      std::tie(top.grid, top.block, top.shared_bytes, top.stream, top.site);
  configurations.pop_back();
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  return give(kernel, function);
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return launch_function(function, {grid, block, shared_bytes, stream, launch_site()}, arguments);
}

cudaError_t __cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(function, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                        void** arguments, size_t shared_bytes,
                                        cudaStream_t stream) {
  return launch_function(function, {grid, block, shared_bytes, stream, caller(), true}, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* given, const void* function,
                                void** arguments) {
  Configuration configuration{given->gridDim, given->blockDim, given->dynamicSmemBytes,
                              given->stream, caller()};
  for (const auto& [id, pad, value] : std::span(given->attrs, given->numAttrs)) {
    configuration.is_cooperative |= id == cudaLaunchAttributeCooperative && value.cooperative != 0;
    if (id == cudaLaunchAttributeClusterDimension &&
        value.clusterDim.x * value.clusterDim.y * value.clusterDim.z > 1)
      Device::get().watcher.refuse("the simulator cannot run clusters, at " + caller()() +
                                   ". They need a device");
  }
  return launch_function(function, configuration, arguments);
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return guarded([&](Device& device) {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return;
    ptx::Kernel& kernel = kernel_of(device, function);
    require(value >= 0 &&
            value + kernel.static_shared_bytes <= device.architecture.max_shared_bytes);
    kernel.dynamic_shared_limit = value;
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* /*function*/, cudaFuncCache /*choice*/) {
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return guarded([&](Device& device) {
    const ptx::Kernel& kernel = kernel_of(device, function);
    *attributes = {};
    attributes->sharedSizeBytes = kernel.static_shared_bytes;
    attributes->maxThreadsPerBlock =
        kernel.syntax->max_threads != 0 ? static_cast<int>(kernel.syntax->max_threads) : 1024;
    attributes->numRegs = 32;
    attributes->ptxVersion = registry().at(function).binary->image(device).syntax().target;
    attributes->binaryVersion = device.architecture.number;
    attributes->maxDynamicSharedSizeBytes = static_cast<int>(kernel.allowed_dynamic_shared());
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                          int threads, size_t dynamic_bytes) {
  return guarded([&](Device& device) {
    require(threads > 0);
    const std::size_t bytes = kernel_of(device, function).static_shared_bytes + dynamic_bytes;
    const auto by_memory =
        static_cast<int>(device.architecture.max_shared_bytes / std::max<std::size_t>(bytes, 1));
    *blocks = std::min({32, 2048 / threads, by_memory});
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* function, int threads, size_t dynamic_bytes, unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_bytes);
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return (*address = address_in(symbol, 0)) != nullptr ? cudaSuccess : last_error();
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return guarded([&](Device& device) { *bytes = variable_of(device, symbol).bytes; });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return cudaMemcpy(address_in(symbol, offset), from, bytes, kind);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return cudaMemcpy(to, address_in(symbol, offset), bytes, kind);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(address_in(symbol, offset), from, bytes, kind, stream);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(to, address_in(symbol, offset), bytes, kind, stream);
}
}
