#include "ops/attention/op.hpp"
#include "ops/common/formulas.hpp"

namespace consistency::ops::attention {
namespace {

using namespace reference;

/// Follows flash attention: the probabilities and the scores' gradients are rounded to the storage
/// type before each product, and the backward pass starts from the stored output.
template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Geometry g{args.node};
  const Reader<N>& query = args.inputs[port::query];
  const Reader<N>& key = args.inputs[port::key];
  const Reader<N>& value = args.inputs[port::value];
  const Reader<N>& mask = args.inputs[port::mask];
  const N scale = args.constant(g.scale);
  const bool is_scale_exact = Divide::is_exact(1, g.scale, 1 / g.scale);
  const bool stores_scores = is_narrower(args.arithmetic.dtype, args.arithmetic.accumulate) &&
                             args.allows(Freedom::stored_intermediates) &&
                             args.allows(Freedom::stored_scores);

  /// What the backward pass needs of a row.
  struct Summary {
    N log_sum;
    N average;  ///< The weighted average of the probabilities' gradients.
  };
  std::vector<std::optional<Summary>> summaries = {};

  Sum<N> dot(const Reader<N>& left, Index left_row, const Reader<N>& right, Index right_row,
             Index width) const {
    Sum<N> sum = args.sum_of_products();
    for (Index e = 0; e < width; ++e)
      sum.add_product(left[left_row * width + e], right[right_row * width + e]);
    return sum;
  }

  /// A value that plain attention stores, and flash attention does not. It may lose digits that
  /// way, but an overflow is still a bug.
  N stored_score(const N& number) const {
    return stores_scores && std::isfinite(number.value())
               ? number.before_store(args.arithmetic.dtype)
               : number;
  }

  N scaled_product(Index row, Index k) const {
    const Sum<N> products = dot(query, row, key, g.first_column(row) + k, g.width);
    if (!stores_scores) return products.total() * scale;
    const N scaled = stored_score(products.total()) * scale;
    // The query and the key may each be scaled and stored first, which rounds every product twice.
    const N size = args.exactly(std::numbers::sqrt2 * products.magnitude() * g.scale);
    const N of_factors = std::isfinite(size.value()) ? stored_score(size) - size : args.zero;
    return (is_scale_exact ? scaled : stored_score(scaled)) + of_factors;
  }

  N score(Index row, Index k) const {
    const N similarity = scaled_product(row, k);
    const bool is_boolean = mask.dtype == DType::boolean;
    if (g.is_future(row, k) ||
        (mask && is_boolean && mask.whole(g.in_mask(row * g.keys + k)) == 0)) {
      // Some kernels add the mask to the score, and some skip the score.
      return 0 * similarity + args.exactly(-INFINITY);
    }
    return mask && !is_boolean ? stored_score(similarity + mask[g.in_mask(row * g.keys + k)])
                               : similarity;
  }

  /// Calls `emit(e, sum)` for the sum over k of `weights[k]` times row `first + k` of `rows`.
  void combine(std::span<const N> weights, const Reader<N>& rows, Index first, Index width,
               const std::function<void(Index, Sum<N>&)>& emit) const {
    for (Index e = 0; e < width; ++e) {
      Sum<N> sum = args.sum_of_products();
      for (Index k = 0; k < std::ssize(weights); ++k)
        sum.add_product(weights[k], rows[(first + k) * width + e]);
      emit(e, sum);
    }
  }

  /// Returns the logarithm of the row's sum, which is infinite where nothing may be attended to.
  N attend(Index row, const std::function<void(Index, Sum<N>&)>& emit) const {
    std::vector<N> weights;
    for (Index k = 0; k < g.keys; ++k) weights.push_back(score(row, k));
    const bool is_empty =
        std::ranges::all_of(weights, [](const N& s) { return s.value() == -INFINITY; });
    N log_sum = is_empty
                    ? args.exactly(INFINITY)
                    : Exponentials<N>(args, g.keys, [&](Index k) { return weights[k]; }).log_sum();
    for (N& weight : weights) weight = args.stored(exp(weight - log_sum));
    combine(weights, value, g.first_column(row), g.value_width, emit);
    return log_sum;
  }

  static bool wants_line(const Writer<N>& target, Index line, Index width) {
    return target.wants_any(line * width, width);
  }

  void forward() {
    const auto is_wanted = [&](Index row) {
      return wants_line(args.results[0], row, g.value_width);
    };
    args.slices(g.rows(), is_wanted, [&](Index row) {
      attend(row, [&](Index e, Sum<N>& sum) { args.results[0].set(row * g.value_width + e, sum); });
    });
  }

  const Summary& summary(Index row) {
    summaries.resize(g.rows());
    std::optional<Summary>& known = summaries[row];
    if (known) return *known;
    Sum<N> average = args.sum();
    const N log_sum = attend(row, [&](Index e, Sum<N>& sum) {
      average += args.result_grads[0][row * g.value_width + e] * args.stored(sum.total());
    });
    return known.emplace(Summary{log_sum, average.total()});
  }

  N probability(Index row, Index k) { return exp(score(row, k) - summary(row).log_sum); }

  N score_gradient(Index row, Index k) {
    const N of_probability = stored_score(
        dot(args.result_grads[0], row, value, g.first_column(row) + k, g.value_width).total());
    return args.stored(stored_score(probability(row, k)) * (of_probability - summary(row).average));
  }

  /// Row `line` of a gradient: the sum over i of `weight(i)` times row `first + i` of `rows`.
  void set_row(int input, Index line, Index count, const Terms<N>& weight, const Reader<N>& rows,
               Index first) {
    const Index width = input == port::value ? g.value_width : g.width;
    std::vector<N> weights;
    for (Index i = 0; i < count; ++i)
      weights.push_back(weight(i) * (input == port::value ? args.whole(1) : scale));
    // Where query heads share a key head, each one's part may be stored before they are summed.
    std::vector<N> storing(width, args.zero);
    for (Index head = 0; N::tracks_error && input != port::query && g.group > 1 && head < g.group;
         ++head) {
      const auto own = weights.begin() + head * g.queries;
      combine({own, own + g.queries}, rows, first + head * g.queries, width,
              [&](Index e, Sum<N>& sum) {
                storing[e] = storing[e] + error_of_storing(args, sum.total());
              });
    }
    combine(weights, rows, first, width, [&](Index e, Sum<N>& sum) {
      // The gradient may be stored and then scaled.
      if (input != port::value && args.arithmetic.dtype != args.arithmetic.accumulate)
        sum += error_of_storing(args, sum.total());
      sum += storing[e];
      args.input_grads[input].set(line * width + e, sum);
    });
  }

  void backward() {
    const auto wants_query = [&](Index row) {
      return wants_line(args.input_grads[port::query], row, g.width);
    };
    const auto wants_key = [&](Index column) {
      return wants_line(args.input_grads[port::key], column, g.width);
    };
    const auto wants_value = [&](Index column) {
      return wants_line(args.input_grads[port::value], column, g.value_width);
    };
    const auto wants_column = [&](Index column) {
      return wants_key(column) || wants_value(column);
    };

    args.slices(g.rows(), wants_query, [&](Index row) {
      set_row(
          port::query, row, g.keys, [&](Index k) { return score_gradient(row, k); }, key,
          g.first_column(row));
    });
    args.slices(g.columns(), wants_column, [&](Index column) {
      const Index first = column / g.keys * g.group_rows();
      const Index k = column % g.keys;
      if (wants_key(column))
        set_row(
            port::key, column, g.group_rows(),
            [&](Index i) { return score_gradient(first + i, k); }, query, first);
      if (wants_value(column)) {
        set_row(
            port::value, column, g.group_rows(),
            [&](Index i) { return args.stored(probability(first + i, k)); }, args.result_grads[0],
            first);
      }
    });
    if (args.input_grads[port::mask]) mask_gradient();
  }

  void mask_gradient() {
    const Split uses = Broadcast(args.node.shape(port::mask), scores_shape(args.node)).uses;
    args.fill(args.input_grads[port::mask], uses.results(), [&](Index element) {
      Sum<N> sum = args.sum();
      for (Index use = 0; use < uses.terms(); ++use) {
        const Index i = uses.kept(element) + uses.reduced(use);
        sum += score_gradient(i / g.keys, i % g.keys);
      }
      sum.allow_atomic_flush();
      return sum;
    });
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("attention"); }

}  // namespace consistency::ops::attention
