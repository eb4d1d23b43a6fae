#include "libconsistency/random/edges.hpp"

#include <array>

#include "libconsistency/random/counter_stream.hpp"

// Only exact operations and IEEE arithmetic here, so that every machine draws the same bits.
namespace consistency {
namespace {

enum class Kind { ordinary, ties, large_mean, tiny_spread, subnormal, huge, kinks, wide_range };
constexpr Seed kinds = 8;

/// One of `count` whole numbers from 0, for `chance` in [0, 1).
int pick(double chance, int count) { return static_cast<int>(chance * count); }

/// Turns the elements of one input into edge cases. The seed picks the kind.
class EdgeCaseMaker {
 public:
  EdgeCaseMaker(const EdgeTarget& target, Seed seed)
      : target_(target), format_(target.format), stream_(seed, target.name + ".edges") {
    const auto [takes_part, strength] = chances();
    kind_ = target.is_first_input || takes_part < 0.5 ? static_cast<Kind>(seed % kinds)
                                                      : Kind::ordinary;
    strength_ = strength;
  }

  double real(Index i, double x) {
    const auto [chance, detail] = chances();
    if (target_.lattice.block_of) return in_block(target_.lattice.block_of(i), x, chance, detail);
    const std::vector<double>& steps = target_.lattice.steps;
    if (steps.empty()) return awkward(x, chance, detail);
    const double step = steps[i % steps.size()];
    if (step == 0 || chance < 0.5) return x;
    const double origin = target_.lattice.origin;
    return neighbour(origin + std::rint((x - origin) / step) * step, detail);
  }

  /// Crowds whole numbers onto the ends of their range, so that scatters collide.
  double whole(double x, const Integer& range) {
    const auto [chance, detail] = chances();
    if (kind_ == Kind::ordinary || chance > strength_) return x;
    return static_cast<double>(detail < 0.5 ? range.low : range.high - 1);
  }

  /// Every code is as likely as any other, or they crowd onto the ends and the subnormal ones.
  double code(double x, DType dtype) {
    const auto [chance, detail] = chances();
    if (kind_ == Kind::ordinary || chance > 0.25 + strength_) return x;
    const double any = value_of_bits(dtype, pick(detail, kind_ == Kind::subnormal ? 4 : 256));
    return std::copysign(kind_ == Kind::huge || !std::isfinite(any) ? highest_in(dtype) : any, x);
  }

  /// Scales become zero, subnormal or large, and other bytes go to their ends.
  double byte(Index i, double x, const BlockBytes& blocks) {
    const auto [chance, detail] = chances();
    if (kind_ == Kind::ordinary || chance > strength_) return x;
    const bool is_exponent = std::ranges::any_of(
        blocks.scales, [&](const auto& scale) { return scale.first + 1 == i % blocks.length; });
    return (is_exponent ? std::array{0x00, 0x80, 0x04, 0x3c} : std::array{0x00, 0xff, 0x7f, 0x81})
        .at(pick(detail, 4));
  }

 private:
  /// Some blocks are all zero. Others have few digits, so that their values tie between two codes
  /// and their maximum is a power of two, or have one sign, or an outlier.
  double in_block(Index block, double x, double chance, double detail) const {
    if (kind_ == Kind::ordinary) return x;
    switch ((block * 5 + pick(strength_, 8)) % 8) {
      case 0: return 0;
      case 1: return std::clamp(std::rint(8 * x) / 8, -2.0, 2.0);
      case 2: return -std::abs(x);
      case 3: return chance < 0.05 ? 256 * x : x;
      default: return awkward(x, chance, detail);
    }
  }

  std::array<double, 2> chances() {
    if (used_ == drawn_.size()) {
      stream_.uniform(drawn_);
      used_ = 0;
    }
    used_ += 2;
    return {drawn_[used_ - 2], drawn_[used_ - 1]};
  }

  /// `x` as the format holds it, or a value one or two steps to either side.
  double neighbour(double x, double detail) const {
    constexpr std::array steps{-2, -1, -1, 0, 0, 0, 1, 2};
    const double rounded = format_.round(x);
    const double spacing = format_.ulp(rounded == 0 ? 0.25 : std::nextafter(rounded, 0));
    return rounded + steps.at(pick(detail, steps.size())) * spacing;
  }

  double awkward(double x, double chance, double detail) const {
    switch (kind_) {
      case Kind::ties: return std::rint(x * (1 + pick(strength_, 2))) / 2;
      case Kind::large_mean: return x + power_of_two(3 + pick(strength_, format_.digits / 2));
      case Kind::tiny_spread:
        if (strength_ < 0.25) return 0.1 + 4 * strength_;
        return x * power_of_two(-6 - pick(strength_, std::min(14, format_.digits - 4)));
      case Kind::subnormal:
        return chance < strength_ / 2
                   ? x
                   : x * power_of_two(format_.min_exponent - pick(detail, format_.digits));
      case Kind::huge: return chance < 0.75 * strength_ + 0.2 ? x : huge(x, detail);
      case Kind::kinks: return chance < 0.25 ? x : neighbour(std::rint(2 * x) / 2, detail);
      case Kind::wide_range: return x * power_of_two(pick(detail, 12) - 5);
      default: return x;
    }
  }

  /// Near the largest value, or near its root, where squares overflow.
  double huge(double x, double detail) const {
    const int exponent = strength_ < 0.5 ? format_.max_exponent / 2 : format_.max_exponent - 1;
    return std::clamp(x, -3.0, 3.0) * power_of_two(exponent - pick(detail, 3));
  }

  const EdgeTarget& target_;
  FloatFormat format_;
  CounterStream stream_;
  std::array<double, 64> drawn_{};
  std::size_t used_ = drawn_.size();
  Kind kind_;
  double strength_;
};

}  // namespace

ValueEdit edge_cases(const Distribution& distribution, const EdgeTarget& target, Seed seed) {
  if (!is_random(distribution) || std::holds_alternative<Boolean>(distribution)) return nullptr;
  if (const auto* const codes = std::get_if<FloatCodes>(&distribution))
    return [dtype = codes->dtype, maker = EdgeCaseMaker(target, seed)](double x) mutable {
      return maker.code(x, dtype);
    };
  if (const auto* const blocks = std::get_if<BlockBytes>(&distribution))
    return [blocks, maker = EdgeCaseMaker(target, seed), i = Index{0}](double x) mutable {
      return maker.byte(i++, x, *blocks);
    };
  const auto* const integer = std::get_if<Integer>(&distribution);
  const auto* const uniform = std::get_if<Uniform>(&distribution);
  // A range without negative numbers usually stands for a domain, as that of a variance.
  const auto* const like = std::get_if<Like>(&distribution);
  const bool keeps_sign =
      (uniform != nullptr && uniform->low >= 0) ||
      (like != nullptr && !like->sorted_values->empty() && like->sorted_values->front() > 0);
  return [=, maker = EdgeCaseMaker(target, seed), i = Index{0}](double x) mutable {
    const double value = integer != nullptr ? maker.whole(x, *integer) : maker.real(i++, x);
    return keeps_sign ? std::abs(value) : value;
  };
}

}  // namespace consistency
