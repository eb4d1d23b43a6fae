#include "cuda/ptx/instructions/approximations.hpp"

#include <numbers>

#include "cuda/machine/grid.hpp"
#include "libconsistency/core/float_format.hpp"

namespace consistency::cuda::ptx::approximate {
namespace {

/// In [-1, 1). Opposite arguments get the same, so odd functions stay odd.
double share_for(double x) {
  auto state = std::bit_cast<std::uint64_t>(std::abs(x));
  return static_cast<double>(static_cast<std::int64_t>(sim::Shuffler::splitmix64(state))) * 0x1p-63;
}

/// Rounding to f32 adds another half ULP.
double off_by_ulps(double value, double ulps, double x) {
  constexpr FloatFormat f32{24, -126, 127};
  if (!std::isfinite(value) || static_cast<float>(value) == value) return value;
  return value + std::copysign(f32.ulp(value), value) * ulps * share_for(x);
}

/// The unit takes whole turns off an argument that is scaled in f32.
double reduced(double x) {
  constexpr double turn = 2 * std::numbers::pi;
  const double turns = static_cast<float>(x / turn);
  return (turns - std::rint(turns)) * turn;
}

}  // namespace

double reciprocal(double x) { return off_by_ulps(1 / x, 0.5, x); }
double root(double x) { return off_by_ulps(std::sqrt(x), 0.5, x); }
double reciprocal_root(double x) { return off_by_ulps(1 / std::sqrt(x), 0.5, x); }
double exp2(double x) { return off_by_ulps(std::exp2(x), 1, x); }

double log2(double x) {
  const double value = std::log2(x);
  return x > 0.5 && x < 2 && x != 1 ? value + 0x1.8p-23 * share_for(x) : off_by_ulps(value, 1, x);
}

double sin(double x) {
  if (x == 0) return x;
  return std::clamp(std::sin(reduced(x)) + std::copysign(0x1p-23, x) * share_for(x), -1.0, 1.0);
}

double cos(double x) {
  return x == 0 ? 1 : std::clamp(std::cos(reduced(x)) + 0x1p-23 * share_for(x), -1.0, 1.0);
}

double tanh(double x) {
  const double value = std::tanh(x);
  // The error fades where the function flattens, as that of any table does.
  return value * (1 + 0x1p-12 * share_for(x) * (1 - value * value));
}

}  // namespace consistency::cuda::ptx::approximate
