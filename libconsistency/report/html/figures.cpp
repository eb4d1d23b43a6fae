#include "libconsistency/report/html/figures.hpp"

#include <fmt/format.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <cmath>

namespace consistency::html {
namespace {

std::string base64(std::span<const double> numbers) {
  using namespace boost::archive::iterators;
  using Encoder = base64_from_binary<transform_width<const char*, 6, 8>>;
  const auto* const bytes = reinterpret_cast<const char*>(numbers.data());
  return {Encoder(bytes), Encoder(bytes + numbers.size_bytes())};
}

}  // namespace

std::string map_figure(const ErrorMap& map, DType dtype) {
  std::vector<double> numbers;
  for (const ErrorMap::Cell& cell : map.cells)
    numbers.insert(numbers.end(), {cell.error, cell.a, cell.b, static_cast<double>(cell.element)});
  const std::string pooling =
      map.grid == map.shape
          ? ""
          : fmt::format(" Each cell shows the worst of a block of {}.", shape_text(map.block));
  return fmt::format(
      R"(<figure class="map" data-layout='{{"shape": {}, "block": {}, "grid": {}, "digits": {}}}' data-cells="{}">)"
      R"(<div class="pickers"></div><canvas></canvas><output></output><figcaption>Error over bound: 0.001 )"
      R"(<span class="scale"></span> 1000. Blue passes. Shape {}.{}</figcaption></figure>)"
      "\n",
      shape_text(map.shape), shape_text(map.block), shape_text(map.grid),
      dtype == DType::f64 ? 17 : 9, base64(numbers), shape_text(map.shape), pooling);
}

std::string histogram_figure(const Histogram& shares) {
  constexpr int reach = 6;  // In decades, on each side of the limit. Beyond, bins are pooled.
  constexpr int bars_a_decade = 5;
  constexpr double left = 20, width = 860, floor = 150, tallest = 120;

  std::map<int, std::uint64_t> bars;  // By upper edge.
  for (const auto& [edge, count] : shares.bins) {
    const double decades = std::clamp<double>(std::log10(edge), -reach, reach);
    const auto bar = static_cast<int>(std::lround(decades * 2 * bars_a_decade));
    bars[static_cast<int>(std::ceil(bar / 2.0))] += count;
  }
  if (bars.empty()) return "";
  const int first = std::min(bars.begin()->first - 1, -bars_a_decade);
  const int last = std::max(bars.rbegin()->first, bars_a_decade);
  const double step = width / (last - first);
  const auto x_of = [&](int edge) { return left + (edge - first) * step; };
  const auto most = static_cast<double>(
      std::ranges::max_element(bars, {}, [](const auto& bar) { return bar.second; })->second);

  std::string svg;
  for (const auto& [edge, count] : bars) {
    const double height =
        tallest * std::log1p(static_cast<double>(count)) / std::log1p(std::max(most, 1.0));
    svg += fmt::format(
        R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{}</title></rect>)",
        edge <= 0 ? "within" : "beyond", x_of(edge - 1), floor - height, step - 1, height, count);
  }
  for (int edge = first; edge <= last; ++edge) {
    if (edge % bars_a_decade == 0)
      svg += fmt::format(R"(<text x="{:.1f}" y="168" text-anchor="middle">{:g}</text>)", x_of(edge),
                         std::pow(10, edge / bars_a_decade));
  }
  return fmt::format(
      R"(<figure class="histogram"><svg viewBox="0 0 900 175" width="900" role="img">{0}<line x1="{1}" x2="{2}" y1="{3}" y2="{3}"/>)"
      R"(<line x1="{4:.1f}" x2="{4:.1f}" y1="12" y2="{3}" stroke-dasharray="4"/><text x="{4:.1f}" y="22" dx="4">the limit</text></svg>)"
      "<figcaption>Seeds by their largest error over its bound. Both scales are logarithmic, and "
      "the tallest bar holds {5:.0f}."
      "</figcaption></figure>\n",
      svg, left, left + width, floor, x_of(0), most);
}

}  // namespace consistency::html
