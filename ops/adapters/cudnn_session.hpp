#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cudnn.h>

#include <memory>

#include "ops/adapters/plugin_call.hpp"

namespace consistency::adapters::cudnn {

inline void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  // Since cuDNN 9 a status is its category, in thousands, plus a reason.
  need(status / 1000 != CUDNN_STATUS_NOT_SUPPORTED / 1000 &&
           status / 1000 != CUDNN_STATUS_BAD_PARAM / 1000,
       std::string("cuDNN refused it: ") + cudnnGetErrorString(status));
  throw std::runtime_error(std::string("cuDNN reported ") + cudnnGetErrorString(status));
}

inline void check(cublasStatus_t status) {
  need(status != CUBLAS_STATUS_NOT_SUPPORTED, "cuBLAS does not support it");
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(std::string("cuBLAS reported ") + cublasGetStatusString(status));
}

inline void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA reported ") + cudaGetErrorString(status));
}

/// One call's tensors as cuDNN's descriptors. What it makes lasts as long as it does.
class Session : public PluginCall {
 public:
  struct Tensor {
    cudnnTensorDescriptor_t descriptor;
    void* data;
    const void* kept;  ///< The factor of what is there: 1 for a gradient that adds, else 0.
  };

  explicit Session(const PluginCall& call)
      : PluginCall(call), dtype_(tensor("output").tensor.dtype) {}

  static cudnnHandle_t handle() {
    static cudnnHandle_t own = nullptr;
    if (own == nullptr) check(cudnnCreate(&own));
    return own;
  }

  static cublasHandle_t blas() {
    static cublasHandle_t own = nullptr;
    if (own == nullptr) {
      check(cublasCreate(&own));
      check(cublasSetMathMode(own, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    }
    return own;
  }

  bool is_double() const { return dtype_.bits == 64; }
  cudnnDataType_t compute_type() const {
    return is_double() ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
  }
  cudnnDataType_t type() const {
    if (dtype_.bits > 16) return compute_type();
    return dtype_.code == kDLBfloat ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_HALF;
  }
  cudaDataType_t blas_type() const {
    if (dtype_.bits > 16) return is_double() ? CUDA_R_64F : CUDA_R_32F;
    return dtype_.code == kDLBfloat ? CUDA_R_16BF : CUDA_R_16F;
  }

  /// A factor, in the type that both libraries take it in.
  const void* scalar(double value) {
    return is_double()
               ? owned_.emplace_back(std::make_shared<double>(value)).get()
               : owned_.emplace_back(std::make_shared<float>(static_cast<float>(value))).get();
  }

  template <class Descriptor>
  Descriptor make(cudnnStatus_t (*create)(Descriptor*), cudnnStatus_t (*destroy)(Descriptor)) {
    Descriptor descriptor = nullptr;
    check(create(&descriptor));
    owned_.emplace_back(descriptor, destroy);
    return descriptor;
  }

  void* scratch(std::size_t bytes) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes + 1));
    owned_.emplace_back(memory, cudaFree);
    return memory;
  }

  /// Padded to the four axes that cuDNN wants at least.
  Tensor describe(Sizes shape, void* data, bool adds = false) {
    shape.resize(std::max<std::size_t>(shape.size(), 4), 1);
    const Sizes strides = dense_strides(shape);
    auto* const descriptor = make(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
    check(cudnnSetTensorNdDescriptor(descriptor, type(), static_cast<int>(shape.size()),
                                     narrowed(shape).data(), narrowed(strides).data()));
    return {descriptor, data, scalar(adds ? 1 : 0)};
  }

  /// In its own shape, or another of the same elements. A gradient that is not wanted is scratch.
  Tensor view(const std::string& name, const Sizes& as = {}) {
    if (!has(name)) {
      const Sizes like = shape(name.substr(0, name.rfind('.')));
      return describe(as.empty() ? like : as,
                      scratch(product(like.begin(), like.end()) * dtype_.bits / 8));
    }
    const DLTensor& own = tensor(name).tensor;
    need(own.dtype.code == dtype_.code && own.dtype.bits == dtype_.bits,
         "it takes one dtype for all tensors here");
    need(Sizes(own.strides, own.strides + own.ndim) == dense_strides(shape(name)),
         "it takes only contiguous tensors here");
    return describe(as.empty() ? shape(name) : as, own.data, tensor(name).adds != 0);
  }

  static std::vector<int> narrowed(const Sizes& sizes) { return {sizes.begin(), sizes.end()}; }

 private:
  DLDataType dtype_;
  std::vector<std::shared_ptr<void>> owned_;
};

}  // namespace consistency::adapters::cudnn
