#pragma once

#include "libconsistency/report/sweep_summary.hpp"

namespace consistency::html {

/// The markup and data from which the page's script draws a heat map.
std::string map_figure(const ErrorMap& map, DType dtype);

/// A bar chart of the runs by their largest error.
std::string histogram_figure(const Histogram& shares);

}  // namespace consistency::html
