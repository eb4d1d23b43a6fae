#pragma once

#include <numeric>

#include "libconsistency/core/vectorised.hpp"
#include "libconsistency/eval/product_sums.hpp"
#include "ops/attention/formula.hpp"

namespace consistency::ops::attention {

/// Attention in the screen's numbers, for a block of one key head's rows at a time, with every
/// product in a BLAS. Call `attend` for a block, and then the others in the order they stand here.
template <class N>
class Tile {
 public:
  using Panel = reference::Panel<N>;
  using ProductSums = reference::ProductSums<N>;

  /// `args` may be for tracked numbers.
  template <class Args>
  Tile(const Args& args, const Geometry& geometry)
      : g_(geometry),
        formula_(args, N(), g_.scale),
        sum_rules_(args.sum_rules),
        query_(lines_of(args.inputs[port::query], g_.width)),
        key_(lines_of(args.inputs[port::key], g_.width)),
        value_(lines_of(args.inputs[port::value], g_.value_width)),
        incoming_([&args, width = g_.value_width](Index row, Index e) {
          return screened(args.result_grads[0][row * width + e]);
        }),
        products_(args.product_rules),
        outputs_(args.product_rules) {
    const auto& mask = args.inputs[port::mask];
    if (!mask) return;
    is_mask_boolean_ = mask.dtype == DType::boolean;
    mask_ = [this, &mask](Index row, Index k) {
      const Index i = g_.in_mask(row * g_.keys + k);
      return is_mask_boolean_ ? N(mask.whole(i) == 0 ? -INFINITY : 0, 0) : screened(mask[i]);
    };
  }
  Tile(const Tile&) = delete;
  Tile& operator=(const Tile&) = delete;

  /// Whether the heads are large enough to gain from it.
  static bool suits(const Geometry& g) {
    return std::min(g.width, g.value_width) >= 16 && g.keys >= 16 && g.queries >= 4;
  }
  static Index most_rows(const Geometry& g) {
    return std::clamp<Index>((1 << 20) / g.keys, 4, 128);
  }

  /// Gives the outputs of these rows.
  ProductSums& attend(std::span<const Index> rows) {
    if (const Index first = g_.first_column(rows.front()); first != first_column_) {
      first_column_ = first;
      std::vector<Index> columns(g_.keys);
      std::iota(columns.begin(), columns.end(), first);
      keys_.load(key_, columns, 0, g_.width);
      values_.load(value_, columns, 0, g_.value_width);
      keys_have_a_mean_ = has_a_mean(keys_);
    }
    rows_ = rows;
    queries_.load(query_, rows, 0, g_.width);
    products_.reset(count(), g_.keys);
    products_.add(rows_of(queries_), rows_of(keys_));

    summaries_.resize(count());
    probabilities_.resize(count() * g_.keys);
    weights_.reset(count(), g_.keys);
    for (Index r = 0; r < count(); ++r) weigh_row(r);
    outputs_.reset(count(), g_.value_width);
    outputs_.add(rows_of(weights_), columns_of(values_));
    return outputs_;
  }

  /// The backward pass starts from the stored output.
  const std::vector<Summary<N>>& summarise() {
    incomings_.load(incoming_, rows_, 0, g_.value_width);
    std::vector<N> outputs(g_.value_width);
    line_.resize(g_.value_width);
    for (Index r = 0; r < count(); ++r) {
      incoming_.fill(rows_[r], 0, line_);
      outputs_.total_row(r, outputs);
      for_each_lane(g_.value_width,
                    [formula = formula_, line = line_.data(), output = outputs.data()](Index e) {
                      line[e] = line[e] * formula.stored(output[e]);
                    });
      reference::Sum<N> average(sum_rules_);
      average.add_each(line_);
      summaries_[r].average = average.total();
    }
    return summaries_;
  }

  /// Computes the gradients of the scores for these keys, and shows each row's to `visit`.
  void differentiate(std::span<const Index> keys,
                     const std::function<void(Index row, std::span<const N>)>& visit = {}) {
    const Index width = std::ssize(keys);
    const bool has_all = width == g_.keys;
    if (!has_all) keep_only(keys);
    products_.reset(count(), width);
    products_.add(rows_of(incomings_), rows_of(has_all ? values_ : some_values_));
    gradients_.reset(count(), width);
    line_.resize(width);
    for (Index r = 0; r < count(); ++r) {
      products_.total_row(r, line_);
      for_each_lane(width,
                    [formula = formula_, average = summaries_[r].average, line = line_.data(),
                     probabilities = &probabilities_[r * g_.keys]](Index k) {
                      line[k] = formula.score_gradient(probabilities[k], line[k], average);
                    });
      if (visit) visit(rows_[r], line_);
      transform(line_.data(), line_, [scale = formula_.scale()](N x) { return x * scale; });
      gradients_.set_row(r, line_);
    }
  }

  // These add the block's part of a gradient. The query's needs all the keys.
  void add_to_queries(ProductSums& sums) { sums.add(rows_of(gradients_), columns_of(keys_)); }
  void add_to_keys(ProductSums& sums) { sums.add(columns_of(gradients_), columns_of(queries_)); }
  void add_to_values(ProductSums& sums) { sums.add(columns_of(weights_), columns_of(incomings_)); }

  /// Formula::shared_error for each element of the queries' gradients. Empty where it is slight.
  std::vector<N> shared_errors() {
    std::vector<N> errors;
    if (!keys_have_a_mean_) return errors;
    outputs_.reset(count(), g_.width);
    outputs_.add(rows_of(weights_), columns_of(keys_));
    line_.resize(g_.width);
    for (Index r = 0; r < count(); ++r) {
      const std::span<const double> squares = outputs_.total_row(r, line_);
      for (Index e = 0; e < g_.width; ++e) {
        errors.push_back(formula_.shared_error(summaries_[r].average,
                                               static_cast<double>(line_[e].value()), squares[e]));
      }
    }
    return errors;
  }

 private:
  using Factor = reference::Factor<N>;

  template <class Other>
  static N screened(const Other& number) {
    if constexpr (std::is_same_v<Other, N>) {
      return number;
    } else {
      const reference::Estimate estimate = number.estimate();
      const double variance = estimate.alternatives ? INFINITY : estimate.sigma * estimate.sigma;
      return {static_cast<typename N::Real>(number.value()),
              variance + N::given(estimate.value).variance()};
    }
  }

  template <class Reader>
  static Factor lines_of(const Reader& reader, Index width) {
    return [&reader, width](Index line, Index e) { return screened(reader[line * width + e]); };
  }

  template <class Function>
  static void transform(const N* from, std::span<N> into, Function function) {
    for_each_lane(std::ssize(into), [=, to = into.data()](Index k) { to[k] = function(from[k]); });
  }

  /// Whether some column's mean is a fair part of its size.
  static bool has_a_mean(const Panel& panel) {
    std::vector<double> totals(panel.columns()), squares(panel.columns());
    for (auto value = panel.values().begin(); value != panel.values().end();) {
      for (Index e = 0; e < panel.columns(); ++e, ++value) {
        totals[e] += *value;
        squares[e] += *value * *value;
      }
    }
    for (Index e = 0; e < panel.columns(); ++e) {
      if (32 * totals[e] * totals[e] > squares[e] * static_cast<double>(panel.rows())) return true;
    }
    return false;
  }

  Index count() const { return std::ssize(rows_); }

  void weigh_row(Index r) {
    const std::span all = std::span(probabilities_).subspan(r * g_.keys, g_.keys);
    const double* const squares = products_.total_row(r, all).data();
    const Index visible = g_.is_causal ? std::min(rows_[r] % g_.queries + 1, g_.keys) : g_.keys;
    const std::span scores = all.first(visible);
    for_each_lane(visible, [squares, formula = formula_, line = scores.data()](Index k) {
      line[k] = formula.similarity(line[k], std::sqrt(squares[k]));
    });
    if (mask_) mask_row(rows_[r], scores);

    N log_sum(INFINITY, 0);
    if (const N shift = reference::largest_of<N>(scores); shift.value() != -INFINITY) {
      line_.resize(visible);
      transform(scores.data(), line_, [shift](N score) { return exp(score - shift); });
      reference::Sum<N> sum(sum_rules_);
      sum.add_each(line_);
      log_sum = shift + log(sum.total());
    }
    summaries_[r].log_sum = log_sum;
    transform(scores.data(), scores, [log_sum](N score) { return exp(score - log_sum); });
    std::ranges::fill(all.subspan(visible), N());
    line_.resize(g_.keys);
    transform(all.data(), line_, [formula = formula_](N p) { return formula.stored(p); });
    weights_.set_row(r, line_);
  }

  void mask_row(Index row, std::span<N> scores) const {
    for (Index k = 0; k < std::ssize(scores); ++k) {
      const N entry = mask_(row, k);
      if (!is_mask_boolean_) {
        scores[k] = formula_.stored_score(scores[k] + entry);
      } else if (entry.value() != 0) {
        scores[k] = entry;
      }
    }
  }

  void keep_only(std::span<const Index> keys) {
    std::vector<Index> columns;
    for (const Index k : keys) columns.push_back(first_column_ + k);
    some_values_.load(value_, columns, 0, g_.value_width);
    weights_.reset(count(), std::ssize(keys));
    line_.resize(keys.size());
    for (Index r = 0; r < count(); ++r) {
      N* const probabilities = &probabilities_[r * g_.keys];
      for (std::size_t j = 0; j < keys.size(); ++j)
        line_[j] = formula_.stored(probabilities[j] = probabilities[keys[j]]);
      weights_.set_row(r, line_);
    }
  }

  const Geometry& g_;
  Formula<N> formula_;
  reference::SumRules sum_rules_;
  Factor query_, key_, value_, incoming_;
  std::function<N(Index row, Index key)> mask_;
  bool is_mask_boolean_ = false;

  Index first_column_ = -1;
  bool keys_have_a_mean_ = false;
  Panel keys_, values_, some_values_;
  std::span<const Index> rows_;
  Panel queries_, incomings_;
  Panel weights_;    ///< The probabilities, as stored.
  Panel gradients_;  ///< The scores', scaled.
  ProductSums products_, outputs_;
  std::vector<N> probabilities_, line_;
  std::vector<Summary<N>> summaries_;
};

}  // namespace consistency::ops::attention
