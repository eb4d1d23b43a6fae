#pragma once

#include "apps/arguments.hpp"

namespace consistency::app {

/// Whether --case and --filter leave it in.
bool is_chosen(const CheckArguments& arguments, const std::string& file, const Spec& spec,
               std::size_t index);

}  // namespace consistency::app
