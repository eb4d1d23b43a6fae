#pragma once

#include <cuda_runtime.h>

namespace cooperative_groups {

class thread_block {
 public:
  static void sync(CONSISTENCY_HERE) { __syncthreads(file, line); }
  static unsigned thread_rank() { return consistency::cuda::sim::current_thread(); }
  static unsigned size() { return blockDim.volume(); }
  static unsigned num_threads() { return size(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

inline thread_block this_thread_block() { return {}; }

class grid_group {
 public:
  static void sync(CONSISTENCY_HERE) {
    consistency::cuda::checks::unsupported("a barrier across the grid", {file, line});
  }
  static uint64_t block_rank() {
    return blockIdx.x + uint64_t{gridDim.x} * (blockIdx.y + uint64_t{gridDim.y} * blockIdx.z);
  }
  static uint64_t num_blocks() { return gridDim.volume(); }
  static uint64_t thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static uint64_t size() { return num_blocks() * thread_block::size(); }
  static uint64_t num_threads() { return size(); }
};

inline grid_group this_grid() { return {}; }

inline unsigned lanes_of_tile(unsigned size) {
  if (size > 32) consistency::cuda::checks::unsupported("a tile of more than 32 threads", {});
  return 0xffffffffU >> (32 - size) << (consistency::cuda::sim::current_lane() / size * size);
}

template <unsigned Size, class Parent = void>
class thread_block_tile {
 public:
  explicit thread_block_tile(unsigned parent_size, unsigned parent_rank)
      : parent_size_(parent_size), parent_rank_(parent_rank) {}
  template <class Other>
  thread_block_tile(const thread_block_tile<Size, Other>& other)
      : thread_block_tile(other.meta_group_size() * Size, other.meta_group_rank() * Size) {}

  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  static unsigned thread_rank() { return thread_block::thread_rank() % Size; }
  unsigned meta_group_size() const { return (parent_size_ + Size - 1) / Size; }
  unsigned meta_group_rank() const { return parent_rank_ / Size; }

  static void sync(const char* = nullptr, int = 0) { __syncwarp(mask()); }
  template <class T>
  static T shfl(T value, int source) {
    return __shfl_sync(mask(), value, source, Size);
  }
  template <class T>
  static T shfl_up(T value, unsigned distance) {
    return __shfl_up_sync(mask(), value, distance, Size);
  }
  template <class T>
  static T shfl_down(T value, unsigned distance) {
    return __shfl_down_sync(mask(), value, distance, Size);
  }
  template <class T>
  static T shfl_xor(T value, int flipped) {
    return __shfl_xor_sync(mask(), value, flipped, Size);
  }
  static int any(int vote) { return __any_sync(mask(), vote); }
  static int all(int vote) { return __all_sync(mask(), vote); }
  static unsigned ballot(int vote) { return __ballot_sync(mask(), vote) >> first_lane(); }

 private:
  static unsigned first_lane() { return consistency::cuda::sim::current_lane() / Size * Size; }
  static unsigned mask() { return lanes_of_tile(Size); }

  unsigned parent_size_;
  unsigned parent_rank_;
};

template <unsigned Size, class Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent.size(), parent.thread_rank());
}

/// A block or a tile, whichever it was made from.
class thread_group {
 public:
  thread_group(thread_block /*block*/) : size_(thread_block::size()), is_block_(true) {}
  template <unsigned Size, class Parent>
  thread_group(const thread_block_tile<Size, Parent>& /*tile*/) : size_(Size) {}
  explicit thread_group(unsigned tile_size) : size_(tile_size) {}

  unsigned size() const { return size_; }
  unsigned num_threads() const { return size_; }
  unsigned thread_rank() const { return thread_block::thread_rank() % size_; }
  void sync(CONSISTENCY_HERE) const {
    is_block_ ? __syncthreads(file, line) : __syncwarp(lanes_of_tile(size_));
  }

 private:
  unsigned size_;
  bool is_block_ = false;
};

inline thread_group tiled_partition(const thread_group& /*parent*/, unsigned size) {
  return thread_group(size);
}

template <class Group>
void sync(const Group& group, CONSISTENCY_HERE) {
  group.sync(file, line);
}

#define CONSISTENCY_JOIN(name, joined)              \
  template <class T>                                \
  struct name {                                     \
    T operator()(T a, T b) const { return joined; } \
  };
CONSISTENCY_JOIN(plus, a + b)
CONSISTENCY_JOIN(less, b < a ? b : a)
CONSISTENCY_JOIN(greater, a < b ? b : a)
CONSISTENCY_JOIN(bit_and, a& b)
CONSISTENCY_JOIN(bit_or, a | b)
CONSISTENCY_JOIN(bit_xor, a ^ b)
#undef CONSISTENCY_JOIN

template <class Tile, class T, class Join>
T reduce(const Tile& tile, T value, Join join) {
  for (unsigned distance = tile.size() / 2; distance > 0; distance /= 2)
    value = join(value, tile.shfl_xor(value, distance));
  return value;
}

template <class Tile, class T, class Join = plus<T>>
T inclusive_scan(const Tile& tile, T value, Join join = {}) {
  for (unsigned distance = 1; distance < tile.size(); distance *= 2) {
    const T earlier = tile.shfl_up(value, distance);
    if (tile.thread_rank() >= distance) value = join(earlier, value);
  }
  return value;
}

template <class Tile, class T, class Join = plus<T>>
T exclusive_scan(const Tile& tile, T value, Join join = {}) {
  const T earlier = tile.shfl_up(inclusive_scan(tile, value, join), 1);
  return tile.thread_rank() == 0 ? T{} : earlier;
}

}  // namespace cooperative_groups
