#pragma once

// Passes a plug-in's tensors and numbers to an ordinary function of a `source` context. It is
// compiled after the user's file, by nvcc or g++, as C++17 or later.

#include <consistency/plugin.h>

#include <cstdio>
#include <exception>
#include <memory>
#include <new>
#include <type_traits>
#include <vector>

#if CONSISTENCY_GLUE_CUDA
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#if defined(__NVCC__) || defined(__clang__)
#define CONSISTENCY_ENTRY CONSISTENCY_EXPORT
#else
#define CONSISTENCY_ENTRY CONSISTENCY_EXPORT __attribute__((externally_visible))
#endif

// NOLINTBEGIN(misc-definitions-in-headers): each plug-in includes this once
CONSISTENCY_ENTRY int consistency_abi_version() { return CONSISTENCY_ABI_VERSION; }
CONSISTENCY_ENTRY void consistency_glued() {}
// NOLINTEND(misc-definitions-in-headers)

// NOLINTBEGIN(google-explicit-constructor): converting is what these types are for
namespace consistency::glue {

using F64 = double;
using F32 = float;
using I64 = int64_t;
using Bool = bool;
using Byte = uint8_t;
#if CONSISTENCY_GLUE_CUDA
using F16 = __half;
using BF16 = __nv_bfloat16;
#else
using F16 = uint16_t;
using BF16 = uint16_t;
#endif

/// A buffer, which a kernel may use as any type.
template <class Element>
struct Workspace {};

/// Whether elements of type `Held` may be passed as `Taken`: bytes, bits, a vector, or a class.
template <class Held, class Taken>
constexpr bool is_compatible() {
  if constexpr (std::is_void_v<Taken> || std::is_same_v<Held, Taken>) {
    return true;
  } else if constexpr (std::is_arithmetic_v<Taken>) {
    return std::is_integral_v<Taken> && !std::is_floating_point_v<Held> &&
           (sizeof(Taken) == sizeof(Held) || (std::is_same_v<Held, I64> && sizeof(Taken) == 4));
  } else {
    return !std::is_same_v<Taken, F16> && !std::is_same_v<Taken, BF16> &&
           sizeof(Taken) % sizeof(Held) == 0;
  }
}

/// Indices as the 32-bit integers that many kernels take. They last until the call ends.
inline std::vector<std::shared_ptr<void>> narrowed_indices;

inline void* narrowed(const DLTensor& tensor) {
  std::size_t count = 1;
  for (int axis = 0; axis < tensor.ndim; ++axis) count *= tensor.shape[axis];
  std::vector<I64> wide(count);
#if CONSISTENCY_GLUE_CUDA
  cudaMemcpy(wide.data(), tensor.data, count * sizeof(I64), cudaMemcpyDeviceToHost);
  const std::vector<int32_t> narrow(wide.begin(), wide.end());
  void* copy = nullptr;
  cudaMalloc(&copy, count * sizeof(int32_t));
  cudaMemcpy(copy, narrow.data(), count * sizeof(int32_t), cudaMemcpyHostToDevice);
  narrowed_indices.emplace_back(copy, [](void* memory) { cudaFree(memory); });
  return copy;
#else
  memcpy(wide.data(), tensor.data, count * sizeof(I64));
  const auto narrow = std::make_shared<std::vector<int32_t>>(wide.begin(), wide.end());
  narrowed_indices.push_back(narrow);
  return narrow->data();
#endif
}

template <class Element>
struct Pointer {
  const DLTensor* tensor;

  Element* typed() const { return static_cast<Element*>(tensor->data); }

  template <class Taken,
            class = std::enable_if_t<is_compatible<Element, std::remove_cv_t<Taken>>()>>
  operator Taken*() const {
    if constexpr (std::is_same_v<Element, I64> && !std::is_void_v<Taken>) {
      if (sizeof(Taken) == 4) return static_cast<Taken*>(narrowed(*tensor));
    }
    return static_cast<Taken*>(tensor->data);
  }
};

template <class Element>
struct Pointer<Workspace<Element>> {
  const DLTensor* tensor;

  Element* typed() const { return static_cast<Element*>(tensor->data); }

  template <class Taken>
  operator Taken*() const {
    return static_cast<Taken*>(tensor->data);
  }
};

/// The default stream.
using Stream = std::nullptr_t;

template <class Element>
Pointer<Element> tensor(const ConsistencyCall* call, const char* name) {
  return {&consistency_tensor(call, name)->tensor};
}

template <class Number>
Number number(const ConsistencyCall* call, const char* name) {
  return static_cast<Number>(consistency_attribute(call, name)->numbers[0]);
}

inline const char* text(const ConsistencyCall* call, const char* name) {
  return consistency_attribute(call, name)->text;
}

template <class Argument>
Argument plain(Argument argument) {
  return argument;
}

template <class Element>
auto* plain(Pointer<Element> pointer) {
  return pointer.typed();
}

#if CONSISTENCY_GLUE_CUDA
/// Too little memory, too old a driver, no device, or code for another architecture. The numbers
/// are those of cudaError_t, of which the simulator names only some.
inline bool blames_the_machine(int status) {
  return status == 2 || status == 35 || status == 100 || status == 209 || status == 222;
}
#endif

/// Plain pointers let a template deduce its types. Where they do not fit, the others convert.
template <class Typed, class Loose, class... Arguments>
int invoke(const ConsistencyCall* call, Typed typed, Loose loose, Arguments... arguments) {
  try {
    if constexpr (std::is_invocable_v<Typed, decltype(plain(arguments))...>) {
      typed(plain(arguments)...);
    } else {
      loose(arguments...);
    }
  } catch (const std::bad_alloc&) {
    snprintf(call->message, call->message_size, "the machine has too little memory for the kernel");
    return CONSISTENCY_UNSUPPORTED;
  } catch (const std::exception& error) {
    snprintf(call->message, call->message_size, "the kernel threw an exception: %s", error.what());
    return CONSISTENCY_FAILED;
  }
#if CONSISTENCY_GLUE_CUDA
  cudaError_t status = cudaGetLastError();
  if (status == cudaSuccess) status = cudaDeviceSynchronize();
  if (status != cudaSuccess) {
    snprintf(call->message, call->message_size, "CUDA reported: %s", cudaGetErrorString(status));
    return blames_the_machine(status) ? CONSISTENCY_UNSUPPORTED : CONSISTENCY_FAILED;
  }
#endif
  narrowed_indices.clear();
  return CONSISTENCY_OK;
}

}  // namespace consistency::glue
// NOLINTEND(google-explicit-constructor)
