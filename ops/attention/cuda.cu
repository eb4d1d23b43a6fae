#include "cuda/kernels/kernels.cuh"
#include "ops/attention/op.hpp"

namespace consistency::ops::attention {
namespace {

using namespace gpu;

// A block holds one tile of the scores. Each warp has one of the block's "own" rows, and each lane
// one of the "swept" rows that the block loops over. The own rows are queries, except when
// computing the gradients of keys and values.
constexpr int own_rows = 4;

/// Some consecutive rows of a matrix.
struct Run {
  Index first, count;
};

/// This thread's dot product of an own row and a swept one, through tiles in shared memory.
template <class A>
__device__ A tile_dot(const In<A>& own, Run of_own, const In<A>& swept, Run of_swept, Index width) {
  __shared__ A own_tile[own_rows][warp_size];
  __shared__ A swept_tile[warp_size][warp_size + 1];
  A sum = 0;
  for (Index first = 0; first < width; first += warp_size) {
    const Index e = first + threadIdx.x;
    if (e < width && threadIdx.y < of_own.count)
      own_tile[threadIdx.y][threadIdx.x] = own[(of_own.first + threadIdx.y) * width + e];
    for (Index row = threadIdx.y; e < width && row < of_swept.count; row += own_rows)
      swept_tile[row][threadIdx.x] = swept[(of_swept.first + row) * width + e];
    __syncthreads();
    if (threadIdx.y < of_own.count && threadIdx.x < of_swept.count) {
      for (int k = 0; k < warp_size && first + k < width; ++k)
        sum += own_tile[threadIdx.y][k] * swept_tile[threadIdx.x][k];
    }
    __syncthreads();
  }
  return sum;
}

/// Each own row of `sums` becomes `keep` times itself, plus the swept rows by each lane's `weight`.
template <class A>
__device__ void tile_accumulate(A* sums, Run of_own, A keep, A weight, const In<A>& swept,
                                Run of_swept, Index width) {
  __shared__ A weights[own_rows][warp_size];
  weights[threadIdx.y][threadIdx.x] = weight;
  __syncthreads();
  for (Index e = threadIdx.x; threadIdx.y < of_own.count && e < width; e += warp_size) {
    A sum = 0;
    for (Index k = 0; k < of_swept.count; ++k)
      sum += weights[threadIdx.y][k] * swept[(of_swept.first + k) * width + e];
    A& total = sums[(of_own.first + threadIdx.y) * width + e];
    total = total * keep + sum;
  }
  __syncthreads();
}

template <class A>
struct Larger {
  A value;

  __device__ Larger operator+(const Larger& other) const { return {fmax(value, other.value)}; }
};

__device__ Run run_of(Index first, Index end, Index most) {
  return {first, end - first < most ? end - first : most};
}

/// The own rows of one job, within a head of `length` rows.
__device__ Run own_run(Index job, Index length) {
  const Index jobs_per_head = ceil_div(length, own_rows);
  const Index head = job / jobs_per_head;
  return run_of(head * length + job % jobs_per_head * own_rows, (head + 1) * length, own_rows);
}

template <class A>
struct Operands {
  Geometry g;
  In<A> query, key, value, mask;
  bool is_boolean;
  A* log_sums;

  __device__ A score(A dot, Index row, Index k) const {
    const A masking = mask ? mask[g.in_mask(row * g.keys + k)] : A{0};
    if (g.is_future(row, k) || (is_boolean && masking == 0)) return -infinity<A>;
    return dot * static_cast<A>(g.scale) + (is_boolean ? A{0} : masking);
  }

  /// The keys of the tile that starts at key k, or none once all are in these rows' future.
  __device__ Run keys_from(Index k, Run rows) const {
    const Index first = g.first_column(rows.first);
    return g.is_future(rows.first + rows.count - 1, k)
               ? Run{}
               : run_of(first + k, first + g.keys, warp_size);
  }
};

template <class A>
__global__ void attend(Operands<A> in, A* sums, Out<A> output) {
  const Geometry& g = in.g;
  for (const Index job : block_stride(g.heads() * ceil_div(g.queries, own_rows))) {
    const Run rows = own_run(job, g.queries);
    const Index row = rows.first + threadIdx.y;
    A max = -infinity<A>;
    A sum = 0;
    for (Index k = 0; in.keys_from(k, rows).count > 0; k += warp_size) {
      const Run keys = in.keys_from(k, rows);
      const A dot = tile_dot(in.query, rows, in.key, keys, g.width);
      const A score = threadIdx.y < rows.count && threadIdx.x < keys.count
                          ? in.score(dot, row, k + threadIdx.x)
                          : -infinity<A>;
      const A before = max;
      max = fmax(max, __shfl_sync(all_lanes, warp_sum(Larger<A>{score}).value, 0));
      const A shift = max == -infinity<A> ? A{0} : max;
      const A weight = exp(score - shift);
      const A keep = exp(before - shift);
      sum = sum * keep + __shfl_sync(all_lanes, warp_sum(weight), 0);
      tile_accumulate(sums, rows, keep, weight, in.value, keys, g.value_width);
    }
    if (threadIdx.y >= rows.count) continue;
    for (Index i = row * g.value_width + threadIdx.x; i < (row + 1) * g.value_width; i += warp_size)
      output.store(i, sum == 0 ? sums[i] : sums[i] / sum);
    if (threadIdx.x == 0) in.log_sums[row] = sum == 0 ? infinity<A> : max + log(sum);
  }
}

/// Each row's average of the probabilities' gradients.
template <class A>
__global__ void average_gradients(Geometry g, In<A> output, In<A> incoming, A* averages) {
  for (const Index row : block_stride(g.rows())) {
    A sum = 0;
    for (const Index e : thread_stride(g.value_width))
      sum += output[row * g.value_width + e] * incoming[row * g.value_width + e];
    sum = block_sum(sum);
    if (threadIdx.x == 0) averages[row] = sum;
  }
}

template <class A>
__global__ void query_gradient(Operands<A> in, In<A> incoming, const A* averages, A* query_grad,
                               A* mask_grad) {
  const Geometry& g = in.g;
  for (const Index job : block_stride(g.heads() * ceil_div(g.queries, own_rows))) {
    const Run rows = own_run(job, g.queries);
    const Index row = rows.first + threadIdx.y;
    for (Index k = 0; in.keys_from(k, rows).count > 0; k += warp_size) {
      const Run keys = in.keys_from(k, rows);
      const A dot = tile_dot(in.query, rows, in.key, keys, g.width);
      const A of_probability = tile_dot(incoming, rows, in.value, keys, g.value_width);
      A grad = 0;
      if (threadIdx.y < rows.count && threadIdx.x < keys.count) {
        grad = exp(in.score(dot, row, k + threadIdx.x) - in.log_sums[row]) *
               (of_probability - averages[row]);
        if (mask_grad != nullptr)
          atomicAdd(&mask_grad[g.in_mask(row * g.keys + k + threadIdx.x)], grad);
      }
      tile_accumulate(query_grad, rows, A{1}, grad * static_cast<A>(g.scale), in.key, keys,
                      g.width);
    }
  }
}

template <class A>
__global__ void key_value_gradients(Operands<A> in, In<A> incoming, const A* averages, A* key_grad,
                                    A* value_grad) {
  const Geometry& g = in.g;
  for (const Index job : block_stride(g.key_heads * ceil_div(g.keys, own_rows))) {
    const Run keys = own_run(job, g.keys);
    const Index end = (keys.first / g.keys + 1) * g.group_rows();
    for (Index first = end - g.group_rows(); first < end; first += warp_size) {
      const Run rows = run_of(first, end, warp_size);
      const Index row = first + threadIdx.x;
      const A dot = tile_dot(in.key, keys, in.query, rows, g.width);
      const A of_probability = tile_dot(in.value, keys, incoming, rows, g.value_width);
      A probability = 0;
      A grad = 0;
      if (threadIdx.y < keys.count && threadIdx.x < rows.count) {
        probability = exp(in.score(dot, row, keys.first % g.keys + threadIdx.y) - in.log_sums[row]);
        grad = probability * (of_probability - averages[row]) * static_cast<A>(g.scale);
      }
      tile_accumulate(value_grad, keys, A{1}, probability, incoming, rows, g.value_width);
      tile_accumulate(key_grad, keys, A{1}, grad, in.query, rows, g.width);
    }
  }
}

template <class A>
class Attention final : public Kernel {
 public:
  explicit Attention(const Node& node)
      : g_(node), mask_size_(node.has(port::mask) ? element_count(node.shape(port::mask)) : 0) {}

  Contract contract() const override {
    const auto gradient = [](std::string name, Index size) {
      return Buffer{std::move(name), size, dtype_of<A>, Buffer::Use::backward, true};
    };
    return {{gradient("query sums", g_.rows() * g_.width),
             gradient("key sums", g_.columns() * g_.width),
             gradient("value sums", g_.columns() * g_.value_width),
             gradient("mask sums", mask_size_),
             {"output sums", g_.rows() * g_.value_width, dtype_of<A>, Buffer::Use::forward, true},
             {"log_sums", g_.rows(), dtype_of<A>, Buffer::Use::saved},
             {"averages", g_.rows(), dtype_of<A>, Buffer::Use::backward}}};
  }

  void forward(const Call& call) const override {
    launch_blocks<attend<A>>(query_jobs(), block(), operands(call),
                             call.buffers[output_sums].template as<A>(), Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    const auto buffer = [&](int which) { return call.buffers[which].template as<A>(); };
    const std::vector<Gradient>& grads = call.input_grads;
    launch_blocks<average_gradients<A>>(g_.rows(), reduction_block(g_.value_width), g_,
                                        In<A>(call.results[0]), incoming, buffer(averages));
    if (grads[port::query] || grads[port::mask]) {
      launch_blocks<query_gradient<A>>(query_jobs(), block(), operands(call), incoming,
                                       buffer(averages), buffer(port::query),
                                       grads[port::mask] ? buffer(port::mask) : nullptr);
    }
    if (grads[port::key] || grads[port::value]) {
      launch_blocks<key_value_gradients<A>>(g_.key_heads * ceil_div(g_.keys, own_rows), block(),
                                            operands(call), incoming, buffer(averages),
                                            buffer(port::key), buffer(port::value));
    }
    for (const int input : {port::query, port::key, port::value, port::mask})
      commit<A>(call.buffers[input], grads[input]);
  }

 private:
  /// Indices of the buffers that follow those for the inputs' gradients.
  enum { output_sums = port::mask + 1, log_sums, averages };

  static dim3 block() { return {warp_size, own_rows}; }
  Index query_jobs() const { return g_.heads() * ceil_div(g_.queries, own_rows); }

  Operands<A> operands(const Call& call) const {
    const std::vector<View>& in = call.inputs;
    return {g_,
            In<A>(in[port::query]),
            In<A>(in[port::key]),
            In<A>(in[port::value]),
            In<A>(in[port::mask]),
            in[port::mask].dtype == DType::boolean,
            call.buffers[log_sums].template as<A>()};
  }

  Geometry g_;
  Index mask_size_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Attention>("attention"); }

}  // namespace consistency::ops::attention
