#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/io/json.hpp"

namespace consistency::spec {

/// Rewrites each key and value of one case in its usual spelling, such as "f32" for "float32".
/// Anything unknown is left for the readers to reject. Throws BadInput if two keys turn out to be
/// the same.
void respell(Json& root, const Catalogue& catalogue);

/// Respells only the top-level keys and "version", which are needed before the matrix is expanded.
void respell_top_level(Json& root);

}  // namespace consistency::spec
