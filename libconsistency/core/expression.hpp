#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "libconsistency/core/shape.hpp"

namespace consistency {

class MalformedExpression : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Whole numbers and names, with + - * / and parentheses. Division rounds down.
Index evaluate(std::string_view text, const std::function<Index(const std::string&)>& value_of);

}  // namespace consistency
