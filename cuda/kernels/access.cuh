#pragma once

#include "cuda/target.cuh"
#include "libconsistency/backend/kernel.hpp"

// Kernels are templates over the type A that they compute in, and read each tensor's dtype at run
// time. The branch is the same for every thread, and any mix of dtypes needs no further kernel.
namespace consistency::cuda::CONSISTENCY_CUDA_TARGET {

/// Loads an fp8, i64 or boolean element. These are rare, so out of line it keeps other loads small.
__device__ inline CONSISTENCY_OUT_OF_LINE double load_rare(const void* data, DType dtype, Index i) {
  if (dtype == DType::e4m3) return static_cast<float>(static_cast<const E4M3*>(data)[i]);
  if (dtype == DType::e5m2) return static_cast<float>(static_cast<const E5M2*>(data)[i]);
  if (dtype == DType::i64) return static_cast<double>(static_cast<const std::int64_t*>(data)[i]);
  return static_cast<const bool*>(data)[i] ? 1 : 0;
}

/// A tensor to read. False where it is absent.
template <class A>
class In {
 public:
  In() = default;
  explicit In(const View& view) : data_(view.data), dtype_(view.dtype) {}

  __device__ explicit operator bool() const { return data_ != nullptr; }

  __device__ A operator[](Index i) const {
    switch (dtype_) {
      case DType::f64: return static_cast<A>(static_cast<const double*>(data_)[i]);
      case DType::f32: return static_cast<const float*>(data_)[i];
      case DType::f16: return static_cast<float>(static_cast<const Half*>(data_)[i]);
      case DType::bf16: return static_cast<float>(static_cast<const BFloat16*>(data_)[i]);
      default: return static_cast<A>(load_rare(data_, dtype_, i));
    }
  }

 private:
  const void* data_ = nullptr;
  DType dtype_ = DType::f32;
};

/// A result or a gradient to write. False where it is not wanted.
template <class A>
class Out {
 public:
  explicit Out(const View& view) : data_(view.data), dtype_(view.dtype), previous_() {}
  explicit Out(const Gradient& gradient) : Out(gradient ? gradient.view : View{}) {
    if (gradient.req == GradReq::add) previous_ = In<A>(gradient.view);
  }

  __device__ explicit operator bool() const { return data_ != nullptr; }

  /// Writes or adds, as the gradient's request says, with one rounding to the storage type.
  __device__ void store(Index i, A value) const {
    if (previous_) value += previous_[i];
    switch (dtype_) {
      case DType::f64: static_cast<double*>(data_)[i] = value; break;
      case DType::f32: static_cast<float*>(data_)[i] = static_cast<float>(value); break;
      case DType::f16: static_cast<Half*>(data_)[i] = Half(value); break;
      default: static_cast<BFloat16*>(data_)[i] = BFloat16(value);
    }
  }

 private:
  void* data_;
  DType dtype_;
  In<A> previous_;
};

}  // namespace consistency::cuda::CONSISTENCY_CUDA_TARGET
