#pragma once

#include "apps/arguments.hpp"

namespace consistency::app {

/// Throws BadInput for a report file that cannot be written. It runs first, so that a mistyped path
/// does not waste a long sweep.
void check_outputs(const Outputs& outputs);

/// Makes the folder. Throws BadInput where it cannot be written.
void check_save_folder(const std::string& folder);

/// Whether any of the outputs shows error maps.
bool shows_maps(const Outputs& outputs);

/// Writes the files and, unless it is quiet, prints. Gives the reports' status, or bad_input where
/// a file could not be written.
Status deliver(const Outputs& outputs, std::span<const CaseReport> reports);

}  // namespace consistency::app
