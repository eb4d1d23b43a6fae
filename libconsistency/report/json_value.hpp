#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

namespace consistency {

using JsonValue = nlohmann::ordered_json;

/// JSON has no NaN or infinity. These spellings are what Python's and JavaScript's parsers of
/// numbers take.
inline JsonValue json_number(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
}

template <class Items, class Convert>
JsonValue json_list(const Items& items, Convert convert) {
  JsonValue nodes = JsonValue::array();
  for (const auto& item : items) nodes.push_back(convert(item));
  return nodes;
}

inline std::string json_text(const JsonValue& root) {
  return root.dump(2, ' ', false, JsonValue::error_handler_t::replace) + "\n";
}

}  // namespace consistency
