#pragma once

#include "apps/arguments.hpp"

namespace consistency::app {

/// Of all that decides the case's results, so that `merge` can tell shards of different runs.
std::string digest_of(const CheckArguments& arguments, const Spec& spec, SeedRange seeds);

}  // namespace consistency::app
