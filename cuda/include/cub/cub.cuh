#pragma once

#include <cuda_runtime.h>

// CUB's reductions. As in CUB, only the first thread gets the result, and the storage may be used
// again only after a barrier.
#define CUB_VERSION 200001

namespace cub {

struct Sum {
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return a + b;
  }
};

struct Max {
  template <class T>
  T operator()(const T& a, const T& b) const {
    return b > a ? b : a;
  }
};

struct Min {
  template <class T>
  T operator()(const T& a, const T& b) const {
    return b < a ? b : a;
  }
};

enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};

/// Over the first `valid` of the `width` lanes that start at `first`.
template <class T, class Join>
T reduce_lanes(T value, Join join, int first, int width, int valid) {
  const int lane = consistency::cuda::sim::current_lane();
  const unsigned mask = 0xffffffffU >> (32 - width) << first;
  for (int distance = 1; distance < width; distance *= 2) {
    const bool has_partner = lane - first + distance < min(valid, width);
    const T other =
        consistency::cuda::user::from_lane(mask, value, has_partner ? lane + distance : lane);
    if (has_partner) value = join(value, other);
  }
  return value;
}

template <class T, int Width = 32>
class WarpReduce {
 public:
  struct TempStorage {};

  explicit WarpReduce(TempStorage&) {}

  template <class Join>
  T Reduce(T value, Join join, int valid = Width) {
    return reduce_lanes(value, join, consistency::cuda::sim::current_lane() / Width * Width, Width,
                        valid);
  }
  T Sum(T value, int valid = Width) { return Reduce(value, cub::Sum(), valid); }
};

template <class T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1>
class BlockReduce {
  static constexpr int threads = X * Y * Z;

 public:
  struct TempStorage {
    alignas(T) char totals[(threads + 31) / 32][sizeof(T)];
  };

  BlockReduce() : storage_(own_storage()) {}
  explicit BlockReduce(TempStorage& storage) : storage_(storage) {}

  /// Kernels launch fewer threads than X, and pass that number as `valid`.
  template <class Join>
  CONSISTENCY_INLINE T Reduce(T value, Join join, int valid = threads, CONSISTENCY_HERE) {
    const int rank = static_cast<int>(consistency::cuda::sim::current_thread());
    const int first = rank / 32 * 32;
    valid = min(valid, threads);
    value = reduce_lanes(value, join, 0, 32, valid - first);
    T* const totals = reinterpret_cast<T*>(storage_.totals);
    if (rank == first) totals[rank / 32] = value;
    __syncthreads(file, line);
    for (int warp = 1; rank == 0 && warp * 32 < valid; ++warp) {
      const T total = totals[warp];
      value = join(value, total);
    }
    return value;
  }

  template <int Count, class Join>
  CONSISTENCY_INLINE T Reduce(T (&values)[Count], Join join, CONSISTENCY_HERE) {
    T value = values[0];
    for (int i = 1; i < Count; ++i) value = join(value, values[i]);
    return Reduce(value, join, threads, file, line);
  }

  CONSISTENCY_INLINE T Sum(T value, int valid = threads, CONSISTENCY_HERE) {
    return Reduce(value, cub::Sum(), valid, file, line);
  }

  template <int Count>
  CONSISTENCY_INLINE T Sum(T (&values)[Count], CONSISTENCY_HERE) {
    return Reduce(values, cub::Sum(), file, line);
  }

 private:
  static TempStorage& own_storage() {
    static auto& storage =
        consistency::cuda::user::static_shared<TempStorage>("BlockReduce's storage");
    return storage;
  }

  TempStorage& storage_;
};

}  // namespace cub
