#include "ops/attention/op.hpp"
#include "ops/common/cpu_statistics.hpp"
#include "ops/common/gemm.hpp"

namespace consistency::ops::attention {
namespace {

using namespace cpu;

constexpr Index tile_rows = 32;
constexpr Index tile_keys = 64;

/// A block of the score matrix, which is never held whole.
struct Tile {
  Index row, rows;
  Index key, keys;
  Index column;  ///< The index of `key`, counted over all heads.
};

template <class A>
class Operands {
 public:
  Operands(const Geometry& g, const Call& call)
      : query(call.inputs[port::query]),
        key(call.inputs[port::key]),
        value(call.inputs[port::value]),
        g_(g),
        mask_(call.inputs[port::mask]),
        is_boolean_(call.inputs[port::mask].dtype == DType::boolean) {}

  /// `start` and `finish` bracket each block of rows. Tiles wholly in the future are skipped.
  template <class Start, class Visit, class Finish>
  void for_each_tile(Start start, Visit visit, Finish finish) {
    for (Index row = 0; row < g_.rows();) {
      const Index rows = std::min(tile_rows, g_.queries - row % g_.queries);
      start(row, rows);
      for (Index k = 0; k < g_.keys && !g_.is_future(row + rows - 1, k); k += tile_keys) {
        const Tile tile{row, rows, k, std::min(tile_keys, g_.keys - k), g_.first_column(row) + k};
        score(tile);
        visit(tile);
      }
      finish(row, rows);
      row += rows;
    }
  }

  const In<A> query, key, value;
  std::vector<A> scores = std::vector<A>(tile_rows * tile_keys);

 private:
  void score(const Tile& t) {
    std::ranges::fill(scores, 0);
    gemm<A>(t.rows, t.keys, g_.width, {query.data() + t.row * g_.width, g_.width},
            {key.data() + t.column * g_.width, 1, g_.width}, {scores.data(), tile_keys});
    for (Index r = 0; r < t.rows; ++r) {
      for (Index k = 0; k < t.keys; ++k) {
        A& s = scores[r * tile_keys + k];
        const A masking = mask_ ? mask_[g_.in_mask((t.row + r) * g_.keys + t.key + k)] : 0;
        const bool is_hidden = g_.is_future(t.row + r, t.key + k) || (is_boolean_ && masking == 0);
        s = is_hidden ? -std::numeric_limits<A>::infinity()
                      : s * static_cast<A>(g_.scale) + (is_boolean_ ? 0 : masking);
      }
    }
  }

  const Geometry& g_;
  const In<A> mask_;
  bool is_boolean_;
};

template <class A>
class Attention final : public Kernel {
 public:
  explicit Attention(const Node& node) : g_(node) {}

  Contract contract() const override {
    return {{{"log_sums", g_.rows(), dtype_of<A>, Buffer::Use::saved}}};
  }

  void forward(const Call& call) const override {
    Operands<A> in(g_, call);
    Out<A> output(call.results[0]);
    std::array<OnlineSoftmax<A>, tile_rows> softmax;
    const auto scale_row = [&](Index row, A factor) {
      for (Index e = 0; e < g_.value_width; ++e) output[row * g_.value_width + e] *= factor;
    };
    const auto absorb = [&](const Tile& t) {
      for (Index r = 0; r < t.rows; ++r) {
        A* const s = &in.scores[r * tile_keys];
        A largest = softmax[r].max;
        for (Index k = 0; k < t.keys; ++k) largest = std::max(largest, s[k]);
        scale_row(t.row + r, softmax[r].raise(largest));
        softmax[r].sum += tree_sum<A>(
            t.keys, [&](Index k) { return s[k] = std::exp(s[k] - softmax[r].shift()); });
      }
      gemm<A>(t.rows, g_.value_width, t.keys, {in.scores.data(), tile_keys},
              {in.value.data() + t.column * g_.value_width, g_.value_width},
              {output.data() + t.row * g_.value_width, g_.value_width});
    };
    const auto normalise = [&](Index row, Index rows) {
      for (Index r = 0; r < rows; ++r) {
        const bool is_empty = softmax[r].sum == 0;
        if (!is_empty) scale_row(row + r, 1 / softmax[r].divisor());
        call.buffers[0].as<A>()[row + r] = is_empty
                                               ? std::numeric_limits<A>::infinity()
                                               : softmax[r].max + std::log(softmax[r].divisor());
      }
    };
    in.for_each_tile([&](Index /*row*/, Index /*rows*/) { softmax.fill({}); }, absorb, normalise);
  }

  void backward(const Call& call) const override {
    Operands<A> in(g_, call);
    const In<A> output(call.results[0]);
    const In<A> incoming(call.result_grads[0]);
    Out<A> query_grad(call.input_grads[port::query]);
    Out<A> key_grad(call.input_grads[port::key]);
    Out<A> value_grad(call.input_grads[port::value]);
    Out<A> mask_grad(call.input_grads[port::mask]);
    const Index width = g_.width;
    const Index value_width = g_.value_width;
    std::array<A, tile_rows> averages{};
    std::vector<A> grads(in.scores.size());

    const auto start = [&](Index row, Index rows) {
      for (Index r = 0; r < rows; ++r) {
        const Index first = (row + r) * value_width;
        averages[r] = tree_sum<A>(value_width,
                                  [&](Index e) { return incoming[first + e] * output[first + e]; });
      }
    };
    const auto pass_back = [&](const Tile& t) {
      const Matrix<const A> g{incoming.data() + t.row * value_width, value_width};
      std::ranges::fill(grads, 0);
      gemm<A>(t.rows, t.keys, value_width, g,
              {in.value.data() + t.column * value_width, 1, value_width},
              {grads.data(), tile_keys});
      for (Index r = 0; r < t.rows; ++r) {
        for (Index i = r * tile_keys; i < r * tile_keys + t.keys; ++i) {
          in.scores[i] = std::exp(in.scores[i] - call.buffers[0].as<A>()[t.row + r]);
          const A grad = in.scores[i] * (grads[i] - averages[r]);
          if (mask_grad)
            mask_grad[g_.in_mask((t.row + r) * g_.keys + t.key + i % tile_keys)] += grad;
          grads[i] = grad * static_cast<A>(g_.scale);
        }
      }
      if (value_grad)
        gemm<A>(t.keys, value_width, t.rows, {in.scores.data(), 1, tile_keys}, g,
                {value_grad.data() + t.column * value_width, value_width});
      if (query_grad)
        gemm<A>(t.rows, width, t.keys, {grads.data(), tile_keys},
                {in.key.data() + t.column * width, width},
                {query_grad.data() + t.row * width, width});
      if (key_grad)
        gemm<A>(t.keys, width, t.rows, {grads.data(), 1, tile_keys},
                {in.query.data() + t.row * width, width},
                {key_grad.data() + t.column * width, width});
    };
    in.for_each_tile(start, pass_back, [](Index /*row*/, Index /*rows*/) {});
  }

 private:
  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Attention>("attention"); }

}  // namespace consistency::ops::attention
