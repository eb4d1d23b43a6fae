#pragma once

#include "libconsistency/report/failure.hpp"
#include "libconsistency/report/page.hpp"

namespace consistency {

/// A few lines that show where the failure's map fails, in the slice that holds its worst element.
void print_map(Page& page, const Failure& failure);

}  // namespace consistency
