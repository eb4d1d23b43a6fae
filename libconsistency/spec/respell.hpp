#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/io/json.hpp"

namespace consistency::spec {

/// Gives each key and value of one case its usual spelling, where it stands. What it does not
/// recognise stays as written, for the readers to refuse. Throws BadInput where two keys come to
/// one.
void respell(Json& root, const Catalogue& catalogue);

/// The same for the keys of the top level, and "version", which are needed before there are cases.
void respell_top_level(Json& root);

}  // namespace consistency::spec
