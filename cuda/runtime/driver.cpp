// The little of the driver that PyTorch asks for. Handles and results are spelt as plain numbers.

#include <dlfcn.h>
#include <execinfo.h>

#include "cuda/runtime/device.hpp"

using namespace consistency::cuda::runtime;

namespace {

int the_context;

/// A real runtime has been reached, and wants the whole driver.
[[noreturn]] void refuse_real_runtime() {
  std::array<void*, 32> frames{};
  std::string function;
  for (const void* frame : std::span(frames).first(backtrace(frames.data(), frames.size()))) {
    Dl_info place{};
    if (dladdr(frame, &place) != 0 && place.dli_sname != nullptr &&
        std::string_view(place.dli_sname).starts_with("cu") &&
        std::string_view(place.dli_fname).find("simulated_cuda") == std::string_view::npos)
      function = place.dli_sname;
  }
  Device::get().watcher.refuse(
      function.empty()
          ? "this program has CUDA's runtime linked into it. Build it with -cudart shared"
          : "the simulator cannot run " + function + ". It needs a device");
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }
int cuDriverGetVersion(int* version) { return cudaDriverGetVersion(version); }
int cuDeviceGetCount(int* count) { return cudaGetDeviceCount(count); }
int cuDeviceGet(int* device, int /*number*/) { return cudaGetDevice(device); }
int cuDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return cudaDeviceGetAttribute(value, attribute, device);
}
int cuCtxGetCurrent(void** context) { return give(context, &the_context); }
int cuCtxSetCurrent(void* /*context*/) { return 0; }
int cuCtxGetDevice(int* device) { return cudaGetDevice(device); }
int cuDevicePrimaryCtxRetain(void** context, int /*device*/) { return cuCtxGetCurrent(context); }

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* is_active) {
  *flags = 0;
  return give(is_active, 1);
}

int cuGetProcAddress_v2() { refuse_real_runtime(); }
int cuGetExportTable() { refuse_real_runtime(); }

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* found) {
  *function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), name);
  if (found != nullptr)
    *found =
        *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}
}
