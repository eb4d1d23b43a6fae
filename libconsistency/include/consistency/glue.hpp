#pragma once

// Passes a plug-in's tensors and numbers to an ordinary function of a `source` context. It is
// compiled after the user's file, by nvcc or g++, as C++17 or later.

#include <consistency/plugin.h>

#include <cstdio>
#include <exception>
#include <memory>
#include <new>
#include <tuple>
#include <type_traits>
#include <utility>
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
using I32 = int32_t;
using I16 = int16_t;
using I8 = int8_t;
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
           (sizeof(Taken) == sizeof(Held) || std::is_same_v<Held, Byte> ||
            std::is_same_v<Held, I8> || (std::is_same_v<Held, I64> && sizeof(Taken) == 4));
  } else {
    return !std::is_same_v<Taken, F16> && !std::is_same_v<Taken, BF16> &&
           sizeof(Taken) % sizeof(Held) == 0;
  }
}

/// Indices as the 32-bit integers that many kernels take.
class NarrowedIndices {
 public:
  explicit NarrowedIndices(const DLTensor& tensor) : source_(tensor.data), wide_(extent(tensor)) {
    copy(wide_.data(), source_, wide_.size() * sizeof(I64));
    const std::vector<int32_t> narrow(wide_.begin(), wide_.end());
    copy(narrow_.get(), narrow.data(), narrow.size() * sizeof(int32_t));
  }

  void* data() const { return narrow_.get(); }

  /// Only what the kernel changed, so that the guards still see what it left alone.
  void write_back() {
    std::vector<int32_t> narrow(wide_.size());
    copy(narrow.data(), data(), narrow.size() * sizeof(int32_t));
    bool has_changed = false;
    for (std::size_t i = 0; i < narrow.size(); ++i) {
      if (narrow[i] == static_cast<int32_t>(wide_[i])) continue;
      wide_[i] = narrow[i];
      has_changed = true;
    }
    if (has_changed) copy(source_, wide_.data(), wide_.size() * sizeof(I64));
  }

 private:
  /// From the first element to the last, with the gaps of its layout.
  static std::size_t extent(const DLTensor& tensor) {
    std::size_t count = 1;
    for (int axis = 0; axis < tensor.ndim; ++axis) {
      if (tensor.shape[axis] == 0) return 0;
      count += (tensor.shape[axis] - 1) * tensor.strides[axis];
    }
    return count;
  }

#if CONSISTENCY_GLUE_CUDA
  static void copy(void* to, const void* from, std::size_t bytes) {
    cudaDeviceSynchronize();
    cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
    cudaDeviceSynchronize();
  }
  static std::shared_ptr<void> allocate(std::size_t count) {
    void* memory = nullptr;
    cudaMalloc(&memory, count * sizeof(int32_t));
    return {memory, [](void* held) { cudaFree(held); }};
  }
#else
  static void copy(void* to, const void* from, std::size_t bytes) {
    if (bytes > 0) memcpy(to, from, bytes);
  }
  static std::shared_ptr<void> allocate(std::size_t count) {
    const auto memory = std::make_shared<std::vector<int32_t>>(count);
    return {memory, memory->data()};
  }
#endif

  void* source_;
  std::vector<I64> wide_;
  std::shared_ptr<void> narrow_ = allocate(wide_.size());
};

/// Those of the call that is running.
inline std::vector<NarrowedIndices> narrowed_indices;

template <class Element>
struct Pointer {
  const DLTensor* tensor;

  Element* typed() const { return static_cast<Element*>(tensor->data); }

  template <class Taken,
            class = std::enable_if_t<is_compatible<Element, std::remove_cv_t<Taken>>()>>
  operator Taken*() const {
    if constexpr (std::is_same_v<Element, I64> && !std::is_void_v<Taken>) {
      if (sizeof(Taken) == 4)
        return static_cast<Taken*>(narrowed_indices.emplace_back(*tensor).data());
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

#if CONSISTENCY_GLUE_CUDA
inline cudaStream_t stream(const ConsistencyCall* call) {
  return static_cast<cudaStream_t>(call->stream);
}
#else
inline std::nullptr_t stream(const ConsistencyCall* /*call*/) { return nullptr; }
#endif

/// A number that becomes any other, but for a float that would be cut to an integer.
template <class Held>
struct Number {
  Held value;

  template <class Taken, class = std::enable_if_t<std::is_constructible_v<Taken, Held>>>
  operator Taken() const {
    static_assert(!std::is_floating_point_v<Held> || !std::is_integral_v<Taken>,
                  "a float in args is passed for an integer");
    return static_cast<Taken>(value);
  }
};

/// Becomes whichever struct the function takes.
template <class... Members>
struct Struct {
  std::tuple<std::conditional_t<std::is_arithmetic_v<Members>, Number<Members>, Members>...>
      members;

  template <class Taken, class = std::enable_if_t<std::is_class_v<Taken>>>
  operator Taken() const {
    return std::apply([](auto... member) { return Taken{member...}; }, members);
  }
};

template <class Argument>
auto as_member(Argument argument) {
  if constexpr (std::is_arithmetic_v<Argument>) {
    return Number<Argument>{argument};
  } else {
    return argument;
  }
}

template <class... Members>
Struct<Members...> members(Members... given) {
  return {{as_member(given)...}};
}

#if CONSISTENCY_GLUE_CUDA
/// A `__global__` function, as one that can be called. `start` holds the launch, which is not C++.
template <class Start, class... Parameters>
auto launcher(void (*kernel)(Parameters...), const ConsistencyCall* call,
              const std::vector<long>& sizes, Start start) {
  return [=](Parameters... arguments) {
    const dim3 grid(sizes[0], sizes[1], sizes[2]), block(sizes[3], sizes[4], sizes[5]);
    if (sizes[6] > 0)
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizes[6]);
    start(kernel, grid, block, sizes[6], stream(call), arguments...);
  };
}
#endif

template <class Element>
Pointer<Element> tensor(const ConsistencyCall* call, const char* name) {
  return {&consistency_tensor(call, name)->tensor};
}

template <class Held>
Held number(const ConsistencyCall* call, const char* name) {
  return static_cast<Held>(consistency_attribute(call, name)->numbers[0]);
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

/// Converts only to integers, or only to floats.
template <bool IsWhole>
struct Only {
  template <class Taken, class = std::enable_if_t<IsWhole ? std::is_integral_v<Taken>
                                                          : std::is_floating_point_v<Taken>>>
  operator Taken() const;
};

template <class Typed, class... Arguments>
struct Probe {
  template <std::size_t At, class Other, std::size_t... All>
  static constexpr bool takes(std::index_sequence<All...> /*places*/) {
    return std::is_invocable_v<Typed, std::conditional_t<All == At, Other, Arguments>...>;
  }

  template <std::size_t At, class Argument>
  static constexpr bool cuts() {
    if constexpr (std::is_floating_point_v<Argument>) {
      constexpr std::index_sequence_for<Arguments...> places;
      return takes<At, Only<true>>(places) && !takes<At, Only<false>>(places);
    }
    return false;
  }

  /// Whether C++ would cut any float among the arguments to an integer, which it does in silence.
  template <std::size_t... All>
  static constexpr bool cuts_any(std::index_sequence<All...> /*places*/) {
    return (cuts<All, Arguments>() || ...);
  }
};

/// A status that is not 0, or false, becomes a note. A hunt takes it for a refusal.
template <class Function, class... Arguments>
void call_noting_status(const ConsistencyCall* call, Function function, Arguments... arguments) {
  using Status = decltype(function(arguments...));
  if constexpr (std::is_same_v<Status, bool>) {
    if (!function(arguments...)) snprintf(call->message, call->message_size, "returned false");
  } else if constexpr (std::is_integral_v<Status> || std::is_enum_v<Status>) {
    if (const auto status = static_cast<long>(function(arguments...)); status != 0)
      snprintf(call->message, call->message_size, "returned %ld", status);
  } else {
    function(arguments...);
  }
}

/// Plain pointers let a template deduce its types. Where they do not fit, the others convert.
template <class Typed, class Loose, class... Arguments>
int invoke(const ConsistencyCall* call, Typed typed, Loose loose, Arguments... arguments) {
  constexpr std::index_sequence_for<Arguments...> places;
  static_assert(!Probe<Typed, Arguments...>::cuts_any(places) &&
                    !Probe<Typed, decltype(plain(arguments))...>::cuts_any(places),
                "a float in args is passed for an integer");
  narrowed_indices.clear();  // A call that failed leaves its own.
  try {
    if constexpr (std::is_invocable_v<Typed, decltype(plain(arguments))...>) {
      call_noting_status(call, typed, plain(arguments)...);
    } else {
      call_noting_status(call, loose, arguments...);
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
  if (status == cudaSuccess)
    status =
        call->stream != nullptr ? cudaStreamSynchronize(stream(call)) : cudaDeviceSynchronize();
  if (status != cudaSuccess) {
    snprintf(call->message, call->message_size, "CUDA reported: %s", cudaGetErrorString(status));
    return blames_the_machine(status) ? CONSISTENCY_UNSUPPORTED : CONSISTENCY_FAILED;
  }
#endif
  for (NarrowedIndices& indices : narrowed_indices) indices.write_back();
  narrowed_indices.clear();
  return CONSISTENCY_OK;
}

}  // namespace consistency::glue
// NOLINTEND(google-explicit-constructor)
