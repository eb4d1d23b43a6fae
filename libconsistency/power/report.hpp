#pragma once

#include "libconsistency/power/power.hpp"

namespace consistency {

std::string text_report(const power::PowerReport& power, bool colour);
std::string json_report(std::span<const power::PowerReport> powers);

}  // namespace consistency
