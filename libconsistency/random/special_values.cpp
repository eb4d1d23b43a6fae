#include "libconsistency/random/special_values.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace consistency {
namespace {

/// Changes one row. Rows differ by their `turn`, which the seed shifts, so that some stay ordinary
/// and can still be judged.
void make_special(std::span<double> row, Special special, Seed turn, Seed seed, double masked) {
  const auto fill = [](std::span<double> part, double value) { std::ranges::fill(part, value); };
  const auto each = [&](auto change) { std::ranges::transform(row, row.begin(), change); };
  const std::size_t length = row.size();
  // A tile that leaves something: 16, 32 and so on in turn, and all but one element.
  const std::size_t tile =
      std::min<std::size_t>(length - 1, turn % 2 == 0 ? length : 16 << turn / 2 % 7);
  const std::size_t place = std::array{length / 2, length - 1, std::size_t{0}}.at(seed % 3);
  const bool is_chosen = (turn - seed) % 3 == 0;
  const double offset = std::array{1e3, 1e2, 3e4}.at(seed % 3);

  switch (special) {
    case Special::nan: return fill(row.subspan(place, is_chosen ? 1 : 0), NAN);
    case Special::inf: return fill(row.subspan(place, is_chosen ? 1 : 0), INFINITY);
    case Special::minus_inf: return fill(row.subspan(place, is_chosen ? 1 : 0), -INFINITY);
    case Special::nan_run: return fill(row.first(is_chosen ? tile + 1 : 0), NAN);
    case Special::inf_run: return fill(row.first(is_chosen ? tile + 1 : 0), INFINITY);
    case Special::masked_start: return fill(row.first(tile), masked);
    case Special::masked_end: return fill(row.last(tile), masked);
    case Special::masked_rows: return fill(row.first(is_chosen ? length : 0), masked);
    case Special::offset_up: return each([&](double x) { return x + offset; });
    case Special::offset_down: return each([&](double x) { return x - offset; });
    case Special::negative: return each([](double x) { return -std::abs(x) - 0.5; });
    case Special::zero: return fill(row, 0);
    case Special::zero_rows: return fill(row.first(is_chosen ? length : 0), 0);
    case Special::large: return each([](double x) { return x * 1000; });
    case Special::small: return each([](double x) { return x / 1000; });
  }
}

}  // namespace

SharedTensor with_special(const Tensor& drawn, Special special, Seed seed) {
  Tensor tensor(DType::f64, drawn.shape());
  convert(drawn.view(), tensor.view());
  const Index length = drawn.shape().empty() ? 1 : drawn.shape().back();
  const double masked = drawn.dtype() == DType::boolean ? 0 : -INFINITY;
  for (Index first = 0; first < tensor.size(); first += length) {
    make_special({tensor.view().as<double>() + first, static_cast<std::size_t>(length)}, special,
                 seed + static_cast<Seed>(first / length), seed, masked);
  }
  return share(std::move(tensor));
}

}  // namespace consistency
