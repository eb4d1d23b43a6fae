#pragma once

#include "libconsistency/core/vectorised.hpp"
#include "libconsistency/eval/definitions.hpp"
#include "ops/common/axes.hpp"

// Formulas that several references are written in.
namespace consistency::reference {

template <class N>
using Terms = std::function<N(Index)>;

template <class N, class Term>
N sum_of(const NodeArgs<N>& args, Index count, const Term& term) {
  Sum<N> sum = args.sum();
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum.total();
}

/// `erf`, with the error of the polynomial that an f32 kernel may use in its place.
template <class N>
N erf_of(const NodeArgs<N>& args, const N& x) {
  const N exact = erf(x);
  const bool is_f32 = args.arithmetic.accumulate == DType::f32;
  return is_f32 && args.allows(Freedom::polynomial_erf) ? exact.off_by(Erf::polynomial_error)
                                                        : exact;
}

template <class N>
struct Moments {
  N mean;
  N squares;  ///< The sum of squared distances from the mean.

  Moments(const NodeArgs<N>& args, Index count, const Terms<N>& term)
      : mean(inexact(sum_of(args, count, term) / count)),
        squares(sum_of(args, count, [&](Index i) { return square(term(i) - mean); })) {
    if (args.allows(Freedom::one_pass_variance)) {
      squares =
          sum_of(args, count, [&](Index i) { return square(term(i)); }) - count * square(mean);
    }
    if constexpr (N::tracks_error && !is_screen<N>) allow_for_trend(args, count, term);
    // Welford's method gets NaN from an infinite term. It can also overflow sooner, since it
    // multiplies the squared gap between two partial means by a count. In f16 ordinary rows would
    // overflow that way, so there it is a bug.
    mean = assuming_finite(mean, mean);
    const bool has_range = args.arithmetic.accumulate != DType::f16;
    squares = assuming_finite(squares, has_range ? 2 * count * squares : squares);
  }

 private:
  /// Welford's method rounds each running mean by up to half a step, and along a ramp always the
  /// same way. That reaches the squares times twice the sum of the distances so far.
  void allow_for_trend(const NodeArgs<N>& args, Index count, const Terms<N>& term) {
    const FloatFormat format = format_of(args.arithmetic.accumulate);
    long double distances = 0, trend = 0, drift = 0;
    for (Index i = 0; i < count; ++i) {
      distances += term(i).value() - mean.value();
      trend += distances * distances;
      drift +=
          std::abs(distances) * format.ulp(static_cast<double>(mean.value() + distances / (i + 1)));
    }
    // A row in random order has a sixth of this trend, and the mean's own error covers it.
    if (trend > count * squares.value()) squares = squares.off_by(static_cast<double>(drift));
  }
};

/// Caches terms that are needed twice. Those after the first `max_held_numbers` are recomputed.
template <class N>
class Remembered {
 public:
  template <class Term>
  Remembered(Index count, const Term& term)
      : term_(term), kept_(std::min(count, max_held_numbers)) {
    for (Index i = 0; N & kept : kept_) kept = term(i++);
  }

  N operator()(Index i) const { return i < std::ssize(kept_) ? kept_[i] : term_(i); }

  /// For the screen: replaces each term by `function(term)`, in vector code.
  template <class Function>
  void transform(Function function) {
    for_each_lane(std::ssize(kept_),
                  [function, x = kept_.data()](Index i) { x[i] = function(x[i]); });
    term_ = [function, term = std::move(term_)](Index i) { return function(term(i)); };
  }
  std::span<const N> kept() const { return kept_; }

 private:
  Terms<N> term_;
  std::vector<N> kept_;
};

/// The sum of exponentials is `sum * exp(shift)`.
template <class N>
struct Exponentials {
  N shift;
  Remembered<N> powers;
  N sum;

  template <class Term>
  Exponentials(const NodeArgs<N>& args, Index count, const Term& term)
      : shift(args.exactly(largest(count, term))),
        powers(count, [term, by = shift](Index i) { return exp(term(i) - by); }),
        sum(sum_of(args, count, powers)) {}

  /// The screen reads each term once, and does the rest in vector code.
  template <class Term>
  requires is_screen<N> Exponentials(const NodeArgs<N>& args, Index count, const Term& term)
      : powers(count, term) {
    const Index kept = std::ssize(powers.kept());
    shift = N::exactly(std::max(largest_of(powers.kept()).value(),
                                largest(count - kept, [&](Index i) { return term(kept + i); })));
    powers.transform([by = shift](N x) { return exp(x - by); });
    Sum<N> total = args.sum();
    total.add_each(powers.kept());
    for (Index i = kept; i < count; ++i) total += powers(i);
    sum = total.total();
  }

  N log_sum() const { return shift + log(sum); }

 private:
  template <class Term>
  static auto largest(Index count, const Term& term) {
    decltype(term(0).value()) most = -INFINITY;
    for (Index i = 0; i < count; ++i) most = std::max(most, term(i).value());
    return most;
  }
};

/// Sets element `place(i)` of a tensor of `size` elements to `value(i)`, and all others to zero.
template <class N>
void set_through(NodeArgs<N>& args, const Writer<N>& target, Index size, const ops::Strided& place,
                 const std::type_identity_t<Terms<N>>& value) {
  args.fill(target, place.count(), std::cref(place), value);
  if (place.count() == size || !target.wants_some()) return;
  std::vector<bool> is_set(size);
  for (Index i = 0; i < place.count(); ++i) is_set[place(i)] = true;
  constexpr Index length = 256;
  args.slices((size + length - 1) / length,
              [&](Index slice) {
                return target.wants_any(slice * length, std::min(length, size - slice * length));
              },
              [&](Index slice) {
                for (Index i = slice * length; i < std::min(size, (slice + 1) * length); ++i) {
                  if (!is_set[i]) target.set(i, args.zero);
                }
              });
}

/// Zero, with the error that a kernel adds by keeping `part` of a sum in the storage type.
template <class N>
N error_of_storing(const NodeArgs<N>& args, const N& part) {
  const N exact = without_error(part);
  return std::isfinite(part.value()) ? args.stored(exact) - exact : args.zero;
}

}  // namespace consistency::reference
