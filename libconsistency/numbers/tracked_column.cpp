#include "libconsistency/numbers/tracked_column.hpp"

#include <algorithm>

namespace consistency::reference {

template <class Real, bool Detailed>
void Column<Tracked<Real, Detailed>>::set(Index i, const Number& computed, double addend) {
  Number number = computed.stored_in(dtype_);
  if (addend != 0 && std::isfinite(addend)) {
    const Real spacing = format_of(dtype_).ulp(addend);
    number.add_error(store_variance(spacing), false);
  }

  if constexpr (Detailed) {
    const auto deviation = static_cast<double>(std::sqrt(number.variance_));
    ErrorOrigin origin = number.detail_.origin;
    origin.leave(
        number.tracker_->step,
        deviation == 0 ? 0 : static_cast<double>(number.sigma() / std::abs(number.value_)));
    PackedDetail& packed = details_[i];
    packed = {
        {}, 0, BF16(origin.entry), BF16(origin.gain), origin.gain_step, origin.from_underflow};

    auto& samples = number.detail_.samples;
    double unit = 0;
    for (const double sample : samples) unit = std::max(unit, std::abs(sample) / 127);
    if (deviation > 0 && std::isnormal(unit) && std::isfinite(number.sigma())) {
      packed.sample_scale = static_cast<float>(unit / deviation);
      std::ranges::transform(samples, packed.samples.begin(), [&](double sample) {
        return static_cast<std::int8_t>(std::lround(sample / unit));
      });
    }
    samples = {};  // So that the estimate holds the variance alone.
  }
  estimates_.set(i, number.estimate());
}

template <class Real, bool Detailed>
auto Column<Tracked<Real, Detailed>>::at(Index i, const Number& zero) const -> Number {
  const Estimate estimate = estimates_.at(i);
  Number number = zero;
  number.value_ = Real{estimate.value} + estimate.residual;
  number.variance_ = Real{estimate.sigma} * estimate.sigma;
  if (const Alternatives<double>& alternatives = estimate.alternatives) {
    // An end that was the value itself must stay so, to the last digit.
    const auto end = [&](double rounded) {
      return rounded == estimate.value ? number.value_ : rounded;
    };
    number.alternatives_ = {end(alternatives.low), end(alternatives.high), alternatives.ambiguity,
                            alternatives.gap};
  }
  if constexpr (Detailed) {
    const PackedDetail& packed = details_[i];
    std::ranges::transform(packed.samples, number.detail_.samples.begin(), [&](double sample) {
      return sample * packed.sample_scale * estimate.sigma;
    });
    number.detail_.origin = {static_cast<float>(packed.entry), 1, static_cast<float>(packed.gain),
                             packed.gain_step, packed.from_underflow};
  }
  return number;
}

template class Column<Quick>;
template class Column<QuickWide>;
template class Column<Thorough>;

}  // namespace consistency::reference
