#include "cuda/device/check.hpp"

#include <fmt/format.h>

#include <boost/core/demangle.hpp>

#include "libconsistency/core/error.hpp"

namespace consistency::cuda::device {
namespace {

bool is_kernel_fault(cudaError_t status) {
  switch (status) {
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidPc:
    case cudaErrorInvalidValue:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchOutOfResources:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress: return true;
    default: return false;
  }
}

}  // namespace

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears it, or the next launch would be blamed.
  const std::string message = fmt::format("{} failed: {} ({})", action, cudaGetErrorString(status),
                                          cudaGetErrorName(status));
  if (is_kernel_fault(status)) throw KernelFault(message);
  throw CannotTest(message);
}

void check_launch([[maybe_unused]] const void* kernel) {
  const cudaError_t status = cudaGetLastError();
  if (status == cudaSuccess) return;
  const char* name = "a kernel";
#if CUDART_VERSION >= 12040
  if (cudaFuncGetName(&name, kernel) != cudaSuccess) name = "a kernel";
#endif
  check(status, "launching " + boost::core::demangle(name));
}

}  // namespace consistency::cuda::device
