#pragma once

// Enough of cuBLAS and cuBLASLt for a file to compile and to set up its handles. A product ends the
// run with exit 3.

#include <cuda_bf16.h>

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS,
  CUBLAS_STATUS_NOT_INITIALIZED,
  CUBLAS_STATUS_NOT_SUPPORTED = 15
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TENSOR_OP_MATH,
  CUBLAS_PEDANTIC_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH
};
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT = -1, CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99 };
enum cublasComputeType_t {
  CUBLAS_COMPUTE_16F,
  CUBLAS_COMPUTE_32F,
  CUBLAS_COMPUTE_32F_FAST_16F,
  CUBLAS_COMPUTE_32F_FAST_16BF,
  CUBLAS_COMPUTE_32F_FAST_TF32,
  CUBLAS_COMPUTE_64F
};
enum cudaDataType_t { CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF = 14 };
using cudaDataType = cudaDataType_t;

enum cublasLtEpilogue_t {
  CUBLASLT_EPILOGUE_DEFAULT,
  CUBLASLT_EPILOGUE_RELU,
  CUBLASLT_EPILOGUE_BIAS,
  CUBLASLT_EPILOGUE_GELU,
  CUBLASLT_EPILOGUE_GELU_BIAS
};
enum {
  CUBLASLT_MATMUL_DESC_TRANSA,
  CUBLASLT_MATMUL_DESC_TRANSB,
  CUBLASLT_MATMUL_DESC_EPILOGUE,
  CUBLASLT_MATMUL_DESC_BIAS_POINTER,
  CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES
};
using cublasHandle_t = struct cublasContext*;
using cublasLtHandle_t = struct cublasLtContext*;
using cublasLtMatmulDesc_t = struct cublasLtMatmulDescOpaque_t*;
using cublasLtMatrixLayout_t = struct cublasLtMatrixLayoutOpaque_t*;
using cublasLtMatmulPreference_t = struct cublasLtMatmulPreferenceOpaque_t*;
struct cublasLtMatmulAlgo_t {};
struct cublasLtMatmulHeuristicResult_t {
  cublasLtMatmulAlgo_t algo;
  size_t workspaceSize;
};

inline const char* cublasGetStatusString(cublasStatus_t) { return "a cuBLAS status"; }

#define CONSISTENCY_CUBLAS(name, computes)                                       \
  template <class... Arguments>                                                  \
  cublasStatus_t name(const Arguments&...) {                                     \
    if (computes) consistency::cuda::checks::unsupported("cuBLAS's " #name, {}); \
    return CUBLAS_STATUS_SUCCESS;                                                \
  }
CONSISTENCY_CUBLAS(cublasCreate, false)
CONSISTENCY_CUBLAS(cublasDestroy, false)
CONSISTENCY_CUBLAS(cublasSetMathMode, false)
CONSISTENCY_CUBLAS(cublasSetStream, false)
CONSISTENCY_CUBLAS(cublasLtCreate, false)
CONSISTENCY_CUBLAS(cublasLtDestroy, false)
CONSISTENCY_CUBLAS(cublasSaxpy, true)
CONSISTENCY_CUBLAS(cublasSdot, true)
CONSISTENCY_CUBLAS(cublasSscal, true)
CONSISTENCY_CUBLAS(cublasSgeam, true)
CONSISTENCY_CUBLAS(cublasSgemv, true)
CONSISTENCY_CUBLAS(cublasSgemm, true)
CONSISTENCY_CUBLAS(cublasDgemm, true)
CONSISTENCY_CUBLAS(cublasHgemm, true)
CONSISTENCY_CUBLAS(cublasGemmEx, true)
CONSISTENCY_CUBLAS(cublasSgemmBatched, true)
CONSISTENCY_CUBLAS(cublasSgemmStridedBatched, true)
CONSISTENCY_CUBLAS(cublasGemmStridedBatchedEx, true)
CONSISTENCY_CUBLAS(cublasLtMatmul, true)
CONSISTENCY_CUBLAS(cublasLtMatmulAlgoGetHeuristic, true)
CONSISTENCY_CUBLAS(cublasLtMatmulDescCreate, true)
CONSISTENCY_CUBLAS(cublasLtMatmulDescDestroy, true)
CONSISTENCY_CUBLAS(cublasLtMatmulDescSetAttribute, true)
CONSISTENCY_CUBLAS(cublasLtMatmulPreferenceCreate, true)
CONSISTENCY_CUBLAS(cublasLtMatmulPreferenceDestroy, true)
CONSISTENCY_CUBLAS(cublasLtMatmulPreferenceSetAttribute, true)
CONSISTENCY_CUBLAS(cublasLtMatrixLayoutCreate, true)
CONSISTENCY_CUBLAS(cublasLtMatrixLayoutDestroy, true)
#undef CONSISTENCY_CUBLAS
