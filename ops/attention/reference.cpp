#include "ops/attention/tiled.hpp"

namespace consistency::ops::attention {
namespace {

using namespace reference;

/// Attention term by term, a row or a column at a time.
template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Geometry g{args.node};
  const Reader<N>& query = args.inputs[port::query];
  const Reader<N>& key = args.inputs[port::key];
  const Reader<N>& value = args.inputs[port::value];
  const Reader<N>& mask = args.inputs[port::mask];
  const Formula<N> formula{args, args.zero, g.scale};
  std::vector<std::optional<Summary<N>>> summaries = {};

  Sum<N> dot(const Reader<N>& left, Index left_row, const Reader<N>& right, Index right_row,
             Index width) const {
    Sum<N> sum = args.sum_of_products();
    for (Index e = 0; e < width; ++e)
      sum.add_product(left[left_row * width + e], right[right_row * width + e]);
    return sum;
  }

  N score(Index row, Index k) const {
    const Sum<N> products = dot(query, row, key, g.first_column(row) + k, g.width);
    const N similarity = formula.similarity(products.total(), products.magnitude());
    const bool is_boolean = mask.dtype == DType::boolean;
    if (g.is_future(row, k) ||
        (mask && is_boolean && mask.whole(g.in_mask(row * g.keys + k)) == 0)) {
      // Some kernels add the mask to the score, and some skip the score.
      return 0 * similarity + args.exactly(-INFINITY);
    }
    return mask && !is_boolean
               ? formula.stored_score(similarity + mask[g.in_mask(row * g.keys + k)])
               : similarity;
  }

  /// The sum over k of `weights[k]` times element e of row `first + k` of `rows`.
  Sum<N> combine(std::span<const N> weights, const Reader<N>& rows, Index first, Index width,
                 Index e) const {
    Sum<N> sum = args.sum_of_products();
    for (Index k = 0; k < std::ssize(weights); ++k)
      sum.add_product(weights[k], rows[(first + k) * width + e]);
    return sum;
  }

  /// A row's probabilities, as stored.
  struct Weighted {
    std::vector<N> weights;
    N log_sum;
  };

  Weighted weigh(Index row) const {
    std::vector<N> weights;
    for (Index k = 0; k < g.keys; ++k) weights.push_back(score(row, k));
    const bool is_empty =
        std::ranges::all_of(weights, [](const N& s) { return s.value() == -INFINITY; });
    const N log_sum =
        is_empty ? args.exactly(INFINITY)
                 : Exponentials<N>(args, g.keys, [&](Index k) { return weights[k]; }).log_sum();
    for (N& weight : weights) weight = formula.stored(exp(weight - log_sum));
    return {std::move(weights), log_sum};
  }

  Sum<N> output(const Weighted& weighted, Index row, Index e) const {
    return combine(weighted.weights, value, g.first_column(row), g.value_width, e);
  }

  void forward() {
    if constexpr (is_screen<N>) {
      if (Tile<N>::suits(g)) return TiledReference<N>(args, g).forward();
    }
    const Writer<N>& target = args.results[0];
    const auto is_wanted = [&](Index row) { return wants_line(target, row, g.value_width); };
    args.slices(g.rows(), is_wanted, [&](Index row) {
      const Weighted weighted = weigh(row);
      for (Index e = 0; e < g.value_width; ++e) {
        if (!target.wants(row * g.value_width + e)) continue;
        Sum<N> sum = output(weighted, row, e);
        target.set(row * g.value_width + e, sum);
      }
    });
  }

  /// The backward pass starts from the stored output.
  const Summary<N>& summary(Index row) {
    summaries.resize(g.rows());
    std::optional<Summary<N>>& known = summaries[row];
    if (known) return *known;
    const Weighted weighted = weigh(row);
    const N average = sum_of(args, g.value_width, [&](Index e) {
      return args.result_grads[0][row * g.value_width + e] *
             formula.stored(output(weighted, row, e).total());
    });
    return known.emplace(Summary<N>{weighted.log_sum, average});
  }

  /// One key's gradient needs the summary of every row of its head, which in a large head would
  /// take tracked numbers minutes. So they borrow the screen's, where it is sure. It does not know
  /// which errors lean the same way, so each may.
  template <class Screened>
  void borrow_summaries(Index key_head) {
    summaries.resize(g.rows());
    const auto borrowed = [&](const Screened& number) {
      const double sigma = std::sqrt(number.variance());
      return args.zero.estimated(static_cast<double>(number.value()), sigma)
          .off_by(sigmas_allowed * sigma);
    };
    Tile<Screened> tile(args, g);
    const Index end = (key_head + 1) * g.group_rows();
    for (Index first = key_head * g.group_rows(); first < end; first += tile.most_rows(g)) {
      std::vector<Index> rows(std::min(tile.most_rows(g), end - first));
      std::iota(rows.begin(), rows.end(), first);
      tile.attend(rows);
      for (Index row = first; const auto& [log_sum, average] : tile.summarise()) {
        if (std::isfinite(log_sum.value() + log_sum.variance() + average.value() +
                          average.variance()))
          summaries[row] = {borrowed(log_sum), borrowed(average)};
        ++row;
      }
    }
  }

  void prepare_summaries([[maybe_unused]] Index key_head) {
    if constexpr (N::tracks_error && !is_screen<N>) {
      if (!Tile<Screen>::suits(g) || g.group_rows() * g.keys <= 1 << 15) return;
      if (args.arithmetic.accumulate == DType::f32) borrow_summaries<Screen>(key_head);
      if (args.arithmetic.accumulate == DType::f64) borrow_summaries<ScreenWide>(key_head);
    }
  }

  N probability(Index row, Index k) { return exp(score(row, k) - summary(row).log_sum); }

  N score_gradient(Index row, Index k) { return score_gradient(row, k, probability(row, k)); }
  N score_gradient(Index row, Index k, const N& its_probability) {
    const N own =
        dot(args.result_grads[0], row, value, g.first_column(row) + k, g.value_width).total();
    return formula.score_gradient(its_probability, own, summary(row).average);
  }

  /// Row `line` of a gradient: the sum over i of `weight(i)` times row `first + i` of `rows`, and
  /// `more(e)` for its element e.
  void set_row(int input, Index line, Index count, const Terms<N>& weight, const Reader<N>& rows,
               Index first, const Terms<N>& more = nullptr) {
    const Index width = input == port::value ? g.value_width : g.width;
    std::vector<N> weights;
    for (Index i = 0; i < count; ++i)
      weights.push_back(weight(i) * (input == port::value ? args.whole(1) : formula.scale()));
    for (Index e = 0; e < width; ++e) {
      if (!args.input_grads[input].wants(line * width + e)) continue;
      // Where query heads share a key head, each one's part may be stored before they are summed.
      N storing = args.zero;
      for (Index head = 0; N::tracks_error && input != port::query && g.group > 1 && head < g.group;
           ++head) {
        const std::span own = std::span(weights).subspan(head * g.queries, g.queries);
        const N part = combine(own, rows, first + head * g.queries, width, e).total();
        storing = storing + error_of_storing(args, part);
      }
      Sum<N> sum = combine(weights, rows, first, width, e);
      // The gradient may be stored and then scaled.
      if (input != port::value && args.arithmetic.dtype != args.arithmetic.accumulate)
        sum += error_of_storing(args, sum.total());
      sum += storing;
      if (more) sum += more(e);
      args.input_grads[input].set(line * width + e, sum);
    }
  }

  void backward() {
    if constexpr (is_screen<N>) {
      if (Tile<N>::suits(g)) return TiledReference<N>(args, g).backward();
    }
    const auto wants_query = [&](Index row) {
      return wants_line(args.input_grads[port::query], row, g.width);
    };
    args.slices(g.rows(), wants_query, [&](Index row) { query_gradient(row); });
    key_gradients();
    if (args.input_grads[port::mask]) mask_gradient();
  }

  void query_gradient(Index row) {
    const Index first = g.first_column(row);
    std::vector<double> probabilities;
    const auto weight = [&](Index k) {
      const N own = probability(row, k);
      probabilities.push_back(static_cast<double>(own.value()));
      return score_gradient(row, k, own);
    };
    Terms<N> shared_error = nullptr;
    if constexpr (N::tracks_error) {
      shared_error = [&](Index e) {
        double total = 0, squares = 0;
        for (Index k = 0; k < g.keys; ++k) {
          const double term =
              probabilities[k] * static_cast<double>(key[(first + k) * g.width + e].value());
          total += term;
          squares += term * term;
        }
        return formula.shared_error(summary(row).average, total, squares);
      };
    }
    set_row(port::query, row, g.keys, weight, key, first, shared_error);
  }

  void key_gradients() {
    const auto wants_key = [&](Index column) {
      return wants_line(args.input_grads[port::key], column, g.width);
    };
    const auto wants_value = [&](Index column) {
      return wants_line(args.input_grads[port::value], column, g.value_width);
    };
    const auto wants_column = [&](Index column) {
      return wants_key(column) || wants_value(column);
    };
    Index prepared = -1;
    args.slices(g.columns(), wants_column, [&](Index column) {
      const Index key_head = column / g.keys, k = column % g.keys;
      const Index first = key_head * g.group_rows();
      if (std::exchange(prepared, key_head) != key_head) prepare_summaries(key_head);
      if (wants_key(column))
        set_row(
            port::key, column, g.group_rows(),
            [&](Index i) { return score_gradient(first + i, k); }, query, first);
      if (wants_value(column)) {
        set_row(
            port::value, column, g.group_rows(),
            [&](Index i) { return formula.stored(probability(first + i, k)); },
            args.result_grads[0], first);
      }
    });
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
