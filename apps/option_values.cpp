#include "apps/option_values.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstdlib>

namespace consistency::app {
namespace {

Seed parse_seed(std::string_view text, std::string_view source) {
  text = trim(text);
  Seed seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw BadInput(fmt::format("{}: \"{}\" is not a seed. Use a whole number from 0 to 2^64 - 1.",
                               source, text));
  }
  return seed;
}

SeedRange parse_range(std::string_view text) {
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) {
    throw BadInput(
        fmt::format("--seeds: \"{}\" is not a range. Write A..B, such as 0..1000.", text));
  }
  const Seed first = parse_seed(text.substr(0, dots), "--seeds");
  const Seed end =
      dots + 2 == text.size() ? UINT64_MAX : parse_seed(text.substr(dots + 2), "--seeds");
  if (end <= first) {
    throw BadInput(
        fmt::format("--seeds: {} holds no seed. A..B runs from A up to, not including, B.", text));
  }
  return {first, end - first};
}

/// Takes a number off the front of `text`. NaN where there is none.
double take_number(std::string_view& text) {
  double number = NAN;
  text = trim(text);
  text = trim({std::from_chars(text.begin(), text.end(), number).ptr, text.end()});
  return number;
}

}  // namespace

std::optional<SeedRange> chosen_seeds(const std::optional<std::string>& seed,
                                      const std::optional<std::string>& range) {
  if (range) return parse_range(*range);
  if (seed) return SeedRange{parse_seed(*seed, "--seed"), 1};
  for (const std::string variable : {"CONSISTENCY_SEED", "MXNET_TEST_SEED"}) {
    const char* const value = std::getenv(variable.c_str());
    if (value != nullptr && *value != '\0') return SeedRange{parse_seed(value, "$" + variable), 1};
  }
  return {};
}

std::chrono::duration<double> parse_duration(std::string_view text) {
  const std::map<std::string_view, double> units{{"", 1},     {"ms", 1e-3}, {"s", 1},    {"m", 60},
                                                 {"min", 60}, {"h", 3600},  {"d", 86400}};
  std::string_view unit = text;
  const double count = take_number(unit);
  const double seconds = units.contains(unit) ? count * units.at(unit) : NAN;
  if (!(seconds > 0 && seconds < 1e9))
    throw BadInput(
        fmt::format("--for: \"{}\" is not a time. Write one such as 500ms, 60s, 10m or 2h.", text));
  return std::chrono::duration<double>(seconds);
}

Shard parse_shard(std::string_view text) {
  std::string_view rest = text;
  const double index = take_number(rest);
  const double count = rest.starts_with('/') ? take_number(rest = rest.substr(1)) : NAN;
  if (!rest.empty() || !(index >= 0 && index < count && count <= 1e6) ||
      std::floor(index) != index || std::floor(count) != count) {
    throw BadInput(fmt::format(
        "--shard: \"{}\" is not a shard. Write I/N, where I counts from 0 and N is at most a "
        "million: 0/4 to 3/4.",
        text));
  }
  return {static_cast<std::uint64_t>(index), static_cast<std::uint64_t>(count)};
}

double parse_rate(std::string_view text) {
  std::string_view rest = text;
  double rate = take_number(rest);
  if (rest.starts_with('/')) rate /= take_number(rest = rest.substr(1));
  if (rest == "%") rate /= 100;
  if (!(rest.empty() || rest == "%") || !(rate > 0 && rate < 1))
    throw BadInput(fmt::format(
        "--flake-rate: \"{}\" is not a rate between 0 and 1. Write 1e-4, 0.01% or 1/10000.", text));
  return rate;
}

}  // namespace consistency::app
