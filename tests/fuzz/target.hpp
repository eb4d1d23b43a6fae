#pragma once

#include <cstdint>
#include <string_view>

#include "libconsistency/core/error.hpp"

namespace consistency::fuzz {

/// Each fuzzer defines this. It may throw BadInput, and anything else is a finding.
void read(std::string_view bytes);

}  // namespace consistency::fuzz

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): libFuzzer's entry
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    consistency::fuzz::read({reinterpret_cast<const char*>(data), size});
  } catch (const consistency::BadInput&) {
  }
  return 0;
}
