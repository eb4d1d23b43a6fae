#pragma once

#include <algorithm>
#include <random>

#include "libconsistency/core/error.hpp"
#include "libconsistency/io/json.hpp"

// Changed bytes seldom get past the parser, so a fuzzer that includes this also changes values.
namespace consistency::fuzz {

inline Json& random_value(Json& root, std::minstd_rand& random) {
  Json* value = &root;
  while (!value->items.empty() && (value == &root || random() % 4 != 0))
    value = &value->items[random() % value->items.size()];
  return *value;
}

inline Json awkward_value(std::minstd_rand& random) {
  static const Json values =
      parse_json(R"x([null, true, 0, -1, 1, 2, 3, 0.5, 1e308, 1048576, -1048576, 2147483648,
      1099511627776, 9007199254740993, "", "nan", "None", "()", "0x0", "output", "1 / 0", [], [0], [0, 0, 0, 0],
      [1048576, 1048576], [1, 1, 1048576, 1048576], [[]], {}, {"min": 0, "max": 3}])x",
                 "");
  return values.items[random() % values.items.size()];
}

/// Writes `bytes` to `out` with one value changed, taking any new one from `donor`. Gives the new
/// size, or 0 where either is no JSON or there is no room.
inline std::size_t mutate_value(std::string_view bytes, std::string_view donor, std::uint8_t* out,
                                std::size_t room, unsigned seed) try {
  std::minstd_rand random(seed);
  Json root = parse_written_json(bytes, "");
  Json other = parse_written_json(donor, "");
  Json& target = random() % 8 == 0 ? root : random_value(root, random);
  const Json& graft = random_value(other, random);
  const unsigned change = random() % 4;
  if (change == 0 && !target.items.empty()) {
    target.items.erase(target.items.begin() + random() % target.items.size());
  } else if (change < 3 && target.is(Json::Kind::object)) {
    target.set(graft.key, graft);
  } else if (change == 1 && target.is(Json::Kind::list)) {
    target.items.push_back(graft);
  } else {
    target.become(change == 2 ? graft : awkward_value(random));
  }
  const std::string text = root.text();
  if (text.size() > room) return 0;
  std::ranges::copy(text, out);
  return text.size();
} catch (const BadInput&) {
  return 0;
}

}  // namespace consistency::fuzz

// NOLINTBEGIN(readability-identifier-naming,misc-definitions-in-headers): libFuzzer's hooks
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::size_t changed =
      seed % 4 == 0 ? 0 : consistency::fuzz::mutate_value(bytes, bytes, data, room, seed);
  return changed > 0 ? changed : LLVMFuzzerMutate(data, size, room);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size,
                                                 const std::uint8_t* donor, std::size_t donor_size,
                                                 std::uint8_t* out, std::size_t room,
                                                 unsigned seed) {
  return consistency::fuzz::mutate_value({reinterpret_cast<const char*>(data), size},
                                         {reinterpret_cast<const char*>(donor), donor_size}, out,
                                         room, seed);
}
// NOLINTEND(readability-identifier-naming,misc-definitions-in-headers)
