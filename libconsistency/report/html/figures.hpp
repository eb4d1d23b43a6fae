#pragma once

#include "libconsistency/report/sweep_summary.hpp"

namespace consistency::html {

/// What the page's script makes a heat map of.
std::string map_figure(const ErrorMap& map, DType dtype);

/// A bar chart of the runs by their largest error.
std::string histogram_figure(const Histogram& shares);

}  // namespace consistency::html
