#pragma once

#include "cuda/kernels/reduce.cuh"

// Statistics that merge with `+`, so that `block_sum` can reduce them. A zeroed one is empty.
namespace consistency::cuda::CONSISTENCY_CUDA_TARGET {

template <class A>
struct TwoSums {
  A first, second;

  __device__ TwoSums operator+(const TwoSums& other) const {
    return {first + other.first, second + other.second};
  }
};

template <class A>
struct Welford {
  A count, mean;
  A squares;  ///< The sum of squared distances from the mean.

  __device__ void add(A x) {
    const A before = x - mean;
    count += 1;
    mean += before / count;
    squares += before * (x - mean);
  }

  __device__ Welford operator+(const Welford& other) const {
    if (count == 0 || other.count == 0) return count == 0 ? other : *this;
    const A total = count + other.count;
    const A gap = other.mean - mean;
    const A share = other.count / total;
    return {total, mean + gap * share, squares + other.squares + gap * gap * count * share};
  }
};

/// The sum of exponentials, held as `sum * exp(max)` and rescaled as the maximum grows.
template <class A>
struct OnlineSoftmax {
  A max, sum;

  __device__ static OnlineSoftmax of(A x) {
    if (x == -infinity<A>) return {};
    return {x, isnan(x) || isinf(x) ? x : A{1}};
  }

  __device__ OnlineSoftmax operator+(const OnlineSoftmax& other) const {
    if (sum == 0 || other.sum == 0) return sum == 0 ? other : *this;
    const A larger = fmax(max, other.max);
    if (isinf(larger)) return {larger, sum + other.sum};
    return {larger, max == larger ? sum + other.sum * exp(other.max - larger)
                                  : sum * exp(max - larger) + other.sum};
  }

  /// What to divide `exp(x - max)` by. NaN for an infinite maximum, where softmax is undefined.
  __device__ A divisor() const {
    return sum == 0 || isinf(max) ? std::numeric_limits<A>::quiet_NaN() : sum;
  }
  __device__ A log_sum() const { return max + log(sum); }
};

}  // namespace consistency::cuda::CONSISTENCY_CUDA_TARGET
