#pragma once

#include <string_view>
#include <vector>

namespace consistency::cuda::source {

/// The names, literals and single punctuation marks of preprocessed C++, as views of it. Those of
/// system headers are left out.
std::vector<std::string_view> tokens_of(std::string_view preprocessed);

bool is_name(std::string_view token);

}  // namespace consistency::cuda::source
