#pragma once

#include "apps/arguments.hpp"

// Each throws BadInput, naming the option.
namespace consistency::app {

/// From --seeds, --seed or the environment. A range written "A.." goes on to the last seed.
std::optional<SeedRange> chosen_seeds(const std::optional<std::string>& seed,
                                      const std::optional<std::string>& range);

/// "90s", "1.5m", "2h", "500ms", or seconds alone.
std::chrono::duration<double> parse_duration(std::string_view text);

/// "3/8"
Shard parse_shard(std::string_view text);

/// "1e-4", "0.01%" or "1/10000".
double parse_rate(std::string_view text);

}  // namespace consistency::app
