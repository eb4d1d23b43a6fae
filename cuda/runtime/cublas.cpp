// cuBLAS's products, on the CPU. Its types are spelt as plain numbers, so that building this does
// not need its headers.

#include <library_types.h>

#include "cuda/ptx/instructions/memory.hpp"
#include "cuda/ptx/instructions/reals.hpp"
#include "cuda/runtime/device.hpp"
#include "libconsistency/core/float_format.hpp"

using namespace consistency::cuda;
using namespace consistency::cuda::runtime;

namespace {

enum Status : int { success = 0, invalid_value = 7 };
enum Compute : int {
  in_f16 = 64,
  in_f16_pedantic = 65,
  in_f32 = 68,
  in_f64 = 70,
  in_f64_pedantic = 71,
  in_tf32 = 77
};
constexpr int tf32_math = 3;

struct Handle {
  cudaStream_t stream = nullptr;
  int math_mode = 0;
  int pointer_mode = 0;
};

/// Stored by columns.
struct Matrix {
  const void* start;
  cudaDataType type;
  int leading;
  long long batch_stride = 0;
  int is_transposed = 0;
};

struct Sizes {
  int m, n, k, batches = 1;
};

const ptx::Type& type_of(cudaDataType type) {
  static const std::map<cudaDataType, const char*> names{
      {CUDA_R_16F, "f16"}, {CUDA_R_16BF, "bf16"}, {CUDA_R_32F, "f32"}, {CUDA_R_64F, "f64"}};
  if (!names.contains(type))
    Device::get().watcher.refuse("the simulator's cuBLAS has only real floats, at " + caller()());
  return *ptx::find_type(names.at(type));
}

/// One batch's matrix, in the device's memory.
class Stored {
 public:
  Stored(Device& device, const Matrix& matrix, int batch, int rows, int columns, bool is_written)
      : type_(type_of(matrix.type)), matrix_(matrix) {
    if (matrix.is_transposed != 0) std::swap(rows, columns);
    const char* const start =
        static_cast<const char*>(matrix.start) + batch * matrix.batch_stride * type_.bytes();
    require(matrix.leading >= std::max(rows, 1) && device.is_device_memory(start));
    // The gaps between columns may be another stream's.
    const bool has_gaps = matrix.leading > rows && columns > 0;
    const std::size_t run = std::size_t{1} * rows * (has_gaps ? 1 : columns) * type_.bytes();
    bytes_ = device.transferred(start, run, is_written);
    for (int column = 1; has_gaps && column < columns; ++column)
      device.transferred(start + std::size_t{1} * column * matrix.leading * type_.bytes(), run,
                         is_written);
  }

  double get(int row, int column) const {
    return decode_real(ptx::load_bits(at(row, column), type_.bytes()), type_);
  }
  void set(int row, int column, double value) const {
    ptx::store_bits(at(row, column), encode_real(value, type_), type_.bytes());
  }

 private:
  std::byte* at(std::size_t row, std::size_t column) const {
    if (matrix_.is_transposed != 0) std::swap(row, column);
    return bytes_ + (column * matrix_.leading + row) * type_.bytes();
  }

  const ptx::Type& type_;
  Matrix matrix_;
  std::byte* bytes_;
};

template <class Real>
void multiply(const Stored& a, const Stored& b, const Stored& c, Sizes sizes, Real alpha, Real beta,
              bool takes_tf32) {
  const auto factor = [&](double x) {
    return static_cast<Real>(takes_tf32 ? consistency::tf32_format.round(x) : x);
  };
  const std::size_t m = sizes.m;
  std::vector<Real> left(m * sizes.k), sums;
  for (std::size_t i = 0; i < left.size(); ++i)
    left[i] = factor(a.get(static_cast<int>(i % m), static_cast<int>(i / m)));
  for (int column = 0; column < sizes.n; ++column) {
    sums.assign(m, 0);
    for (int k = 0; k < sizes.k; ++k) {
      const Real right = factor(b.get(k, column));
      for (std::size_t row = 0; row < m; ++row) sums[row] += left[k * m + row] * right;
    }
    for (int row = 0; row < sizes.m; ++row)
      c.set(row, column,
            alpha * sums[row] + (beta == 0 ? 0 : beta * static_cast<Real>(c.get(row, column))));
  }
}

/// C = alpha A B + beta C. `compute` is a cublasComputeType_t, or in old code a cudaDataType.
Status gemm(const Handle* handle, Sizes sizes, const void* alpha, const Matrix& a, const Matrix& b,
            const void* beta, const Matrix& c, int compute) {
  const cudaError_t earlier = last_error();
  const cudaError_t error = guarded([&](Device& device) {
    require(handle != nullptr && sizes.m >= 0 && sizes.n >= 0 && sizes.k >= 0);
    device.enqueue(handle->stream, described("a product of cuBLAS"));
    const bool is_half = compute == in_f16 || compute == in_f16_pedantic || compute == CUDA_R_16F;
    const bool is_double = compute == in_f64 || compute == in_f64_pedantic || compute == CUDA_R_64F;
    const ptx::Type& type = is_half ? ptx::f16 : is_double ? ptx::f64 : ptx::f32;
    const auto scalar = [&](const void* pointer) {
      return decode_real(
          ptx::load_bits(device.transferred(pointer, type.bytes(), false), type.bytes()), type);
    };
    const bool takes_tf32 =
        a.type == CUDA_R_32F && (compute == in_tf32 || (handle->math_mode & 15) == tf32_math);
    if (takes_tf32 && device.tf32_site.empty()) device.tf32_site = caller()();
    for (int batch = 0; batch < sizes.batches; ++batch) {
      const Stored left(device, a, batch, sizes.m, sizes.k, false),
          right(device, b, batch, sizes.k, sizes.n, false),
          result(device, c, batch, sizes.m, sizes.n, true);
      (is_double
           ? multiply<double>(left, right, result, sizes, scalar(alpha), scalar(beta), false)
           : multiply<float>(left, right, result, sizes, scalar(alpha), scalar(beta), takes_tf32));
    }
  });
  last_error() = earlier;
  return error == cudaSuccess ? success : invalid_value;
}

template <class T>
Status set(T& setting, T value) {
  setting = value;
  return success;
}

}  // namespace

extern "C" {

Status cublasCreate_v2(Handle** handle) { return set(*handle, new Handle()); }
Status cublasLtCreate(Handle** handle) { return cublasCreate_v2(handle); }

Status cublasDestroy_v2(Handle* handle) {
  delete handle;
  return success;
}

Status cublasLtDestroy(Handle* handle) { return cublasDestroy_v2(handle); }
Status cublasSetStream_v2(Handle* handle, cudaStream_t stream) {
  return set(handle->stream, stream);
}
Status cublasGetStream_v2(Handle* handle, cudaStream_t* stream) {
  return set(*stream, handle->stream);
}
Status cublasSetMathMode(Handle* handle, int mode) { return set(handle->math_mode, mode); }
Status cublasGetMathMode(Handle* handle, int* mode) { return set(*mode, handle->math_mode); }
Status cublasSetPointerMode_v2(Handle* handle, int mode) { return set(handle->pointer_mode, mode); }
Status cublasGetPointerMode_v2(Handle* handle, int* mode) {
  return set(*mode, handle->pointer_mode);
}
Status cublasSetWorkspace_v2(Handle* /*handle*/, void* /*start*/, size_t /*bytes*/) {
  return success;
}
const char* cublasGetStatusString(Status status) {
  return status == success ? "success" : "an invalid value";
}

Status cublasGemmStridedBatchedEx(Handle* handle, int turns_a, int turns_b, int m, int n, int k,
                                  const void* alpha, const void* a, cudaDataType a_type, int lda,
                                  long long a_stride, const void* b, cudaDataType b_type, int ldb,
                                  long long b_stride, const void* beta, void* c,
                                  cudaDataType c_type, int ldc, long long c_stride, int batches,
                                  int compute) {
  return gemm(handle, {m, n, k, batches}, alpha, {a, a_type, lda, a_stride, turns_a},
              {b, b_type, ldb, b_stride, turns_b}, beta, {c, c_type, ldc, c_stride}, compute);
}

Status cublasGemmEx(Handle* handle, int turns_a, int turns_b, int m, int n, int k,
                    const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                    cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type,
                    int ldc, int compute) {
  return gemm(handle, {m, n, k}, alpha, {a, a_type, lda, 0, turns_a}, {b, b_type, ldb, 0, turns_b},
              beta, {c, c_type, ldc}, compute);
}

Status cublasSgemmEx(Handle* handle, int turns_a, int turns_b, int m, int n, int k,
                     const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                     cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type,
                     int ldc) {
  return cublasGemmEx(handle, turns_a, turns_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb,
                      beta, c, c_type, ldc, in_f32);
}

#define PRODUCTS(plain, batched, type)                                                             \
  Status plain(Handle* handle, int turns_a, int turns_b, int m, int n, int k, const void* alpha,   \
               const void* a, int lda, const void* b, int ldb, const void* beta, void* c,          \
               int ldc) {                                                                          \
    return cublasGemmEx(handle, turns_a, turns_b, m, n, k, alpha, a, type, lda, b, type, ldb,      \
                        beta, c, type, ldc, type);                                                 \
  }                                                                                                \
  Status batched(Handle* handle, int turns_a, int turns_b, int m, int n, int k, const void* alpha, \
                 const void* a, int lda, long long a_stride, const void* b, int ldb,               \
                 long long b_stride, const void* beta, void* c, int ldc, long long c_stride,       \
                 int batches) {                                                                    \
    return cublasGemmStridedBatchedEx(handle, turns_a, turns_b, m, n, k, alpha, a, type, lda,      \
                                      a_stride, b, type, ldb, b_stride, beta, c, type, ldc,        \
                                      c_stride, batches, type);                                    \
  }
PRODUCTS(cublasHgemm, cublasHgemmStridedBatched, CUDA_R_16F)
PRODUCTS(cublasSgemm_v2, cublasSgemmStridedBatched, CUDA_R_32F)
PRODUCTS(cublasDgemm_v2, cublasDgemmStridedBatched, CUDA_R_64F)
#undef PRODUCTS
}
