#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <string>

namespace consistency {

/// What differs between the devices that can be simulated.
struct Architecture {
  int number;                    ///< 80 for sm_80.
  std::size_t max_shared_bytes;  ///< For one block, on request.

  std::string name() const { return "sm_" + std::to_string(number); }

  static constexpr std::size_t usual_shared_bytes = 48 << 10;
  static constexpr unsigned multiprocessors = 4;
  static constexpr unsigned max_resident_blocks = 32 * multiprocessors;
};

inline constexpr std::array<Architecture, 6> architectures{{{75, 64 << 10},
                                                            {80, 163 << 10},
                                                            {86, 99 << 10},
                                                            {87, 163 << 10},
                                                            {89, 99 << 10},
                                                            {90, 227 << 10}}};
inline constexpr Architecture usual_architecture = architectures[1];

/// The usual one for any other name.
inline Architecture architecture_named(std::string_view name) {
  for (const Architecture& known : architectures) {
    if (known.name() == name) return known;
  }
  return usual_architecture;
}

/// The one that this process is to simulate.
inline Architecture chosen_architecture() {
  const char* const name = std::getenv("CONSISTENCY_ARCH");
  return architecture_named(name != nullptr ? name : "");
}

}  // namespace consistency
