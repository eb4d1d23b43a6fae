#include "cuda/kernels/blocks.cuh"

#include "cuda/kernels/reduce.cuh"

namespace consistency::cuda::CONSISTENCY_CUDA_TARGET {
namespace {

// A block computes one square tile of the result, and each thread a patch of it, in registers.
constexpr int tile = 16;
constexpr int patch = 2;
constexpr int threads_per_side = tile / patch;
constexpr int tile_depth = 32;

/// Loads `tile` rows of a matrix, from `first_k` on, with zeros past its edges.
template <class A>
__device__ void load_tile(A (&shared)[tile][tile_depth + 1], const Matrices<In<A>>& matrices,
                          Index batch, Index first_row, Index rows, Index first_k, Index depth) {
  const int thread = static_cast<int>(threadIdx.y * threads_per_side + threadIdx.x);
  for (int i = thread; i < tile * tile_depth; i += threads_per_side * threads_per_side) {
    const Index row = first_row + i / tile_depth;
    const Index k = first_k + i % tile_depth;
    shared[i / tile_depth][i % tile_depth] =
        row < rows && k < depth ? matrices.elements[matrices.layout(batch, row, k)] : A{0};
  }
}

template <class A>
__global__ void gemm_kernel(GemmSize size, Matrices<In<A>> left, Matrices<In<A>> right_transposed,
                            Matrices<Out<A>> result, Matrices<In<A>> bias) {
  // The extra column spreads a column's elements over the memory banks.
  __shared__ A left_tile[tile][tile_depth + 1];
  __shared__ A right_tile[tile][tile_depth + 1];
  const Index tile_rows = ceil_div(size.rows, tile);
  const Index tile_columns = ceil_div(size.columns, tile);
  const int patch_row = static_cast<int>(threadIdx.y) * patch;
  const int patch_column = static_cast<int>(threadIdx.x) * patch;

  for (const Index job : block_stride(size.batches * tile_rows * tile_columns)) {
    const Index batch = job / (tile_rows * tile_columns);
    const Index first_row = job / tile_columns % tile_rows * tile;
    const Index first_column = job % tile_columns * tile;
    const bool has_work =
        first_row + patch_row < size.rows && first_column + patch_column < size.columns;

    A sums[patch][patch] = {};
    for (Index first_k = 0; first_k < size.depth; first_k += tile_depth) {
      load_tile(left_tile, left, batch, first_row, size.rows, first_k, size.depth);
      load_tile(right_tile, right_transposed, batch, first_column, size.columns, first_k,
                size.depth);
      __syncthreads();
      for (int k = 0; has_work && k < tile_depth; ++k) {
        for (int i = 0; i < patch * patch; ++i) {
          sums[i / patch][i % patch] +=
              left_tile[patch_row + i / patch][k] * right_tile[patch_column + i % patch][k];
        }
      }
      __syncthreads();
    }

    for (int i = 0; i < patch * patch; ++i) {
      const Index row = first_row + patch_row + i / patch;
      const Index column = first_column + patch_column + i % patch;
      if (row >= size.rows || column >= size.columns) continue;
      A sum = sums[i / patch][i % patch];
      if (bias.elements) sum += bias.elements[bias.layout(batch, row, column)];
      result.elements.store(result.layout(batch, row, column), sum);
    }
  }
}

template <class A>
__global__ void channel_sums_kernel(Index outer, Index channels, Index inner, In<A> data,
                                    Out<A> sums) {
  for (const Index channel : block_stride(channels)) {
    A sum = 0;
    for (Index i = threadIdx.x; i < outer * inner; i += blockDim.x) {
      sum += data[(i / inner * channels + channel) * inner + i % inner];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) sums.store(channel, sum);
  }
}

template <class A>
__global__ void copy_kernel(Index count, In<A> from, Out<A> to) {
  for (const Index i : grid_stride(count)) to.store(i, from[i]);
}

}  // namespace

template <class A>
void gemm(GemmSize size, Matrices<In<A>> left, Matrices<In<A>> right, Matrices<Out<A>> result,
          Matrices<In<A>> bias) {
  right.layout = right.layout.transposed();
  launch_blocks<gemm_kernel<A>>(
      size.batches * ceil_div(size.rows, tile) * ceil_div(size.columns, tile),
      dim3(threads_per_side, threads_per_side), size, left, right, result, bias);
}

template <class A>
void channel_sums(Index outer, Index channels, Index inner, In<A> data, Out<A> sums) {
  launch_blocks<channel_sums_kernel<A>>(channels, reduction_block(outer * inner), outer, channels,
                                        inner, data, sums);
}

template <class A>
void copy(Index count, In<A> from, Out<A> to) {
  launch_threads<copy_kernel<A>>(count, count, from, to);
}

template void gemm(GemmSize, Matrices<In<float>>, Matrices<In<float>>, Matrices<Out<float>>,
                   Matrices<In<float>>);
template void gemm(GemmSize, Matrices<In<double>>, Matrices<In<double>>, Matrices<Out<double>>,
                   Matrices<In<double>>);
template void channel_sums(Index, Index, Index, In<float>, Out<float>);
template void channel_sums(Index, Index, Index, In<double>, Out<double>);
template void copy(Index, In<float>, Out<float>);
template void copy(Index, In<double>, Out<double>);

}  // namespace consistency::cuda::CONSISTENCY_CUDA_TARGET
