#include "libconsistency/compare/comparison.hpp"

#include <mutex>
#include "libconsistency/core/parallel.hpp"

namespace consistency {
namespace {

/// The signed number of steps of `format` from zero to `value`.
long double rank_in(const FloatFormat& format, double value) {
  const long double magnitude =
      std::isinf(value) ? std::ldexp(2.0L, format.max_exponent) : std::abs(value);
  const int exponent = std::clamp(std::ilogb(magnitude), format.min_exponent, format.max_exponent);
  const long double below =
      std::ldexp(static_cast<long double>(exponent - format.min_exponent), format.digits - 1);
  return std::copysign(below + magnitude / format.ulp(magnitude), static_cast<long double>(value));
}

constexpr Index batch_size = 512;

/// Compares the elements of one stretch, a batch at a time.
class Comparer {
 public:
  Comparer(const View& a, const View& b, const Allowance& allowance)
      : a_(a), b_(b), allowance_(allowance) {}

  void run(Index first, Index end) {
    for (; first < end; first += batch_size) {
      const Index count = std::min(batch_size, end - first);
      if (a_.dtype == DType::f32 && b_.dtype == DType::f64) {
        take_batch(a_.as<float>() + first, b_.as<double>() + first, first, count);
        continue;
      }
      std::array<double, batch_size> a, b, b_as_a;
      convert(a_.part(first, first + count), {a.data(), DType::f64, count});
      convert(b_.part(first, first + count), {b_as_a.data(), a_.dtype, count});
      convert({b_as_a.data(), a_.dtype, count}, {b.data(), DType::f64, count});
      take_batch(a.data(), b.data(), first, count);
    }
  }

  Comparison comparison;
  Coverage coverage;

 private:
  template <class A>
  void take_batch(const A* a, const double* b, Index first, Index count) {
    const auto expected = [b](Index i) -> double { return static_cast<A>(b[i]); };
    const auto allowed = [limit = allowance_](double value) { return limit.at(value); };
    const FloatFormat format = format_of(a_.dtype);

    const double largest = vectorised([=, this] {
      // Non-negative doubles sort like their bits, with NaN on top, so an integer maximum works.
      std::int64_t most = 0, largest_size = 0;
      Index zeros = 0, not_finite = 0, too_fine = 0, clear_of_zero = 0;
      for (Index i = 0; i < count; ++i) {
        const double size = std::abs(expected(i));
        const double distance = std::abs(a[i] - expected(i));
        const double error = distance == 0 ? 0 : distance / allowed(size);
        most = std::max(most, std::bit_cast<std::int64_t>(std::abs(error)));

        largest_size =
            std::max(largest_size, std::bit_cast<std::int64_t>(size) & -Index{size < INFINITY});
        zeros += Index{size == 0};
        not_finite += Index{!(size < INFINITY)};
        too_fine += Index{size > 0} & Index{allowed(size) < format.ulp(size)};
        clear_of_zero += Index{size > allowed(size)};
      }
      coverage.merge({count, zeros, not_finite, 0, too_fine, not_finite + clear_of_zero > 0,
                      std::bit_cast<double>(largest_size)});
      return std::bit_cast<double>(most);
    });

    if (largest <= 1) {
      comparison.error = std::max(comparison.error, largest);
      return;
    }
    for (Index i = 0; i < count; ++i)
      comparison.add(first + i, error_ratio(a[i], expected(i), allowed(expected(i))));
  }

  View a_, b_;
  Allowance allowance_;
};

}  // namespace

double error_ratio(double a, double b, double allowed) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  if (!std::isfinite(a) || !std::isfinite(b) || allowed == 0) return INFINITY;
  const double difference = std::abs(a - b);
  return std::isinf(difference) ? std::abs(a / allowed - b / allowed) : difference / allowed;
}

Comparison compare(const Tensor& a, const Tensor& b, const Allowance& allowance,
                   Coverage* coverage) {
  Comparison comparison;
  std::mutex mutex;
  in_parallel(a.size(), light_grain, [&](Index first, Index end) {
    Comparer piece(a.view(), b.view(), allowance);
    piece.run(first, end);
    const std::scoped_lock lock(mutex);
    comparison.merge(piece.comparison);
    if (coverage != nullptr) coverage->merge(piece.coverage);
  });
  return comparison;
}

double ulp_distance(double a, double b, DType dtype) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b) ? 0 : INFINITY;
  return static_cast<double>(std::abs(rank_in(format_of(dtype), a) - rank_in(format_of(dtype), b)));
}

}  // namespace consistency
