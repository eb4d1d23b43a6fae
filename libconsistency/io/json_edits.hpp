#pragma once

#include "libconsistency/io/json.hpp"

// For code that edits a spec.
namespace consistency {

inline Json json_object() { return parse_json("{}", "the edited spec", /*numbered=*/false); }

inline Json json_list(const Shape& numbers) {
  return parse_json(shape_text(numbers), "the edited spec", /*numbered=*/false);
}

inline void remove_key(Json& object, std::string_view key) {
  std::erase_if(object.items, [&](const Json& member) { return member.key == key; });
}

inline Json without(Json object, const Names& keys) {
  for (const std::string& key : keys) remove_key(object, key);
  return object;
}

/// The object that is the member `key`, which is added if it is missing.
inline Json& object_at(Json& parent, const std::string& key) {
  Json* const found = parent.find(key);
  return found != nullptr ? *found : parent.set(key, json_object());
}

}  // namespace consistency
