#pragma once

#include <optional>

#include "libconsistency/io/json.hpp"

// Parsers for values that were written in quotes, as MXNet's symbols and Python's `str` write them.
// Each returns nothing if the value is not of its kind. The result keeps the value's place.
namespace consistency::spec {

/// "1e-3", "+7" or ".5"
std::optional<Json> number_written_in(const Json& value);

/// "True", "false", "1" or 0
std::optional<Json> flag_written_in(const Json& value);

/// "2x3x7", "(2, 3, 7)", "[N, 3]" or "torch.Size([7])". Its items are texts. "2,3" is no list,
/// since it may be a decimal.
std::optional<Json> list_written_in(const Json& value);

}  // namespace consistency::spec
