#pragma once

#include "libconsistency/power/power.hpp"

namespace consistency {

std::string text_report(const power::Power& power, bool colour);
std::string json_report(std::span<const power::Power> powers);

}  // namespace consistency
