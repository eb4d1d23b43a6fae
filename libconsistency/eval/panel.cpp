#include "libconsistency/eval/panel.hpp"

#include "libconsistency/core/vectorised.hpp"

namespace consistency::reference {
namespace {

/// The bits of a size, or zero where it is not finite. They sort as sizes do, and vector code can
/// take their maximum.
std::int64_t finite_bits(double value) {
  const auto bits = std::bit_cast<std::int64_t>(std::abs(value));
  return bits < std::bit_cast<std::int64_t>(double{INFINITY}) ? bits : 0;
}

void raise_to(double& largest, std::int64_t bits) {
  largest = std::max(largest, std::bit_cast<double>(bits));
}

bool fits_tf32(double value) {
  return std::bit_cast<std::uint64_t>(value) << (11 + tf32_format.digits) == 0;
}

}  // namespace

template <class N>
void Panel<N>::reset(Index rows, Index columns) {
  rows_ = rows;
  columns_ = columns;
  values_.resize(rows * columns);
  if constexpr (std::is_same_v<N, ScreenWide>) residuals_.resize(values_.size());
  has_zeros_ = has_errors_ = false;
  largest_value_ = largest_variance_ = 0;
  for (Sizes* sizes : {&squares_, &variances_, &spreads_, &indicators_}) sizes->is_ready = false;
  for (LineFacts& facts : facts_) facts.is_ready = false;
}

template <class N>
void Panel<N>::set_row(Index row, std::span<const N> numbers) {
  const Index first = row * columns_;
  vectorised([this, first, from = numbers.data(), count = columns_] {
    double* const __restrict values = values_.data() + first;
    Index zeros = 0;
    std::int64_t errors = 0, largest = 0;
    for (Index k = 0; k < count; ++k) {
      const auto value = static_cast<double>(from[k].value());
      values[k] = value;
      zeros += static_cast<Index>(value == 0);
      errors |= std::bit_cast<std::int64_t>(from[k].variance());
      // An unsure value may be huge, and would leave no digits for the others.
      const auto is_sure = static_cast<std::int64_t>(from[k].variance() < INFINITY);
      largest = std::max(largest, finite_bits(value) & -is_sure);
    }
    has_zeros_ |= zeros > 0;
    raise_to(largest_value_, largest);
    if constexpr (std::is_same_v<N, ScreenWide>) {
      for (Index k = 0; k < count; ++k)
        residuals_[first + k] = static_cast<double>(from[k].value() - values[k]);
    }

    if (errors != 0 && !std::exchange(has_errors_, true)) {
      own_variances_.resize(values_.size());
      std::fill_n(own_variances_.begin(), first, 0);
    }
    if (!has_errors_) return;
    double* const __restrict variances = own_variances_.data() + first;
    largest = 0;
    for (Index k = 0; k < count; ++k) {
      variances[k] = from[k].variance();
      largest = std::max(largest, finite_bits(from[k].variance()));
    }
    raise_to(largest_variance_, largest);
  });
}

template <class N>
void Panel<N>::load(const Factor<N>& factor, std::span<const Index> lines, Index first,
                    Index depth) {
  reset(std::ssize(lines), depth);
  std::vector<N> terms(depth);
  for (Index row = 0; const Index line : lines) {
    factor.fill(line, first, terms);
    set_row(row++, terms);
  }
}

/// The entries lie between 2^-60 and 2^48. So their products neither overflow in a sum, nor are
/// subnormal, which is slow.
template <class N>
template <class Size>
const Sizes& Panel<N>::made(Sizes& sizes, double largest, Size size) {
  if (std::exchange(sizes.is_ready, true)) return sizes;
  constexpr double least_entry = 0x1p-60;
  sizes.largest = largest;
  // In coarse steps, so that a tensor's panels mostly have the same.
  sizes.scale = power_of_two((std::ilogb(std::clamp(largest, 0x1p-400, 0x1p400)) | 15) - 47);
  sizes.entries.resize(values_.size());
  const Index lost = vectorised(
      [size, to = sizes.entries.data(), count = std::ssize(values_), factor = 1 / sizes.scale] {
        Index small = 0;
        for (Index i = 0; i < count; ++i) {
          const double entry = size(i) * factor;
          small += static_cast<Index>(entry < least_entry) & static_cast<Index>(entry > 0);
          to[i] = static_cast<float>(entry < least_entry ? 0 : entry);
        }
        return small;
      });
  sizes.largest_lost = lost > 0 ? least_entry * sizes.scale : 0;
  return sizes;
}

template <class N>
const Sizes& Panel<N>::squares() {
  return made(squares_, largest_value_ * largest_value_,
              [x = values_.data()](Index i) { return x[i] * x[i]; });
}

template <class N>
const Sizes& Panel<N>::variances(bool tf32) {
  if (!tf32)
    return made(variances_, largest_variance_,
                [v = own_variances_.data()](Index i) { return v[i]; });
  if (!has_errors_) own_variances_.assign(values_.size(), 0);
  return made(variances_, largest_variance_ + store_variance(tf32_format.ulp(largest_value_)),
              [x = values_.data(), v = own_variances_.data()](Index i) {
                const double rounded = v[i] + store_variance(tf32_format.ulp(x[i]));
                return v[i] == 0 && fits_tf32(x[i]) ? 0 : rounded;
              });
}

template <class N>
const Sizes& Panel<N>::tf32_spreads() {
  return made(spreads_, largest_value_ * tf32_format.ulp(largest_value_),
              [x = values_.data()](Index i) {
                const double spread = std::abs(x[i]) * tf32_format.ulp(x[i]);
                return fits_tf32(x[i]) ? 0 : spread;
              });
}

template <class N>
const Sizes& Panel<N>::indicators() {
  return made(indicators_, 1, [x = values_.data()](Index i) { return x[i] != 0 ? 1. : 0.; });
}

template <class N>
const LineFacts& Panel<N>::facts(bool of_columns) {
  LineFacts& facts = facts_[of_columns ? 1 : 0];
  if (std::exchange(facts.is_ready, true)) return facts;
  const Index lines = of_columns ? columns_ : rows_;
  facts.nonzeros.assign(lines, 0);
  facts.unrounded.assign(lines, 0);
  facts.largest.assign(lines, 0);
  vectorised([&, count = columns_] {
    Index* const __restrict nonzeros = facts.nonzeros.data();
    Index* const __restrict unrounded = facts.unrounded.data();
    double* const __restrict largest = facts.largest.data();
    for (Index row = 0; row < rows_; ++row) {
      const double* const __restrict x = values_.data() + row * count;
      if (of_columns) {
        for (Index k = 0; k < count; ++k) {
          nonzeros[k] += static_cast<Index>(x[k] != 0);
          unrounded[k] += static_cast<Index>(x[k] != 0) & static_cast<Index>(fits_tf32(x[k]));
          raise_to(largest[k], finite_bits(x[k]));
        }
        continue;
      }
      Index nonzero = 0, fitting = 0;
      std::int64_t most = 0;
      for (Index k = 0; k < count; ++k) {
        nonzero += static_cast<Index>(x[k] != 0);
        fitting += static_cast<Index>(fits_tf32(x[k]));
        most = std::max(most, finite_bits(x[k]));
      }
      nonzeros[row] = nonzero;
      unrounded[row] = fitting - (count - nonzero);
      raise_to(largest[row], most);
    }
  });
  return facts;
}

template class Panel<Screen>;
template class Panel<ScreenWide>;

}  // namespace consistency::reference
