#include "libconsistency/report/histogram.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace consistency {
namespace {

constexpr std::array steps{10, 12, 15, 20, 25, 30, 40, 50, 60, 80};
/// Powers of ten up to 10^22 are exact in a double, so each edge is correctly rounded.
constexpr int reach = 22;

constexpr auto edges = [] {
  std::array<double, 1 + (2 * reach + 1) * steps.size()> all{};
  std::size_t next = 1;
  for (int exponent = -reach; exponent <= reach; ++exponent) {
    double power = 1;
    for (int i = 0; i < std::max(exponent, -exponent); ++i) power *= 10;
    for (const int step : steps) all.at(next++) = exponent < 0 ? step / power : step * power;
  }
  return all;
}();

}  // namespace

void Histogram::add(double value) {
  ++bins[value <= edges.back() ? *std::ranges::lower_bound(edges, value) : INFINITY];
}

void Histogram::merge(const Histogram& other) {
  for (const auto& [edge, count] : other.bins) bins[edge] += count;
}

std::uint64_t Histogram::count_up_to(double edge) const {
  std::uint64_t total = 0;
  for (const auto& [own_edge, count] : bins) total += own_edge <= edge ? count : 0;
  return total;
}

double Histogram::edge_leaving(std::uint64_t above) const {
  std::uint64_t left = count();
  for (const auto& [edge, count] : bins) {
    left -= count;
    if (left <= above) return edge;
  }
  return 0;
}

}  // namespace consistency
