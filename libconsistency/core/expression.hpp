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

/// The value of an expression. `is_whole` selects integer arithmetic.
struct Quantity {
  double value = 0;
  bool is_whole = true;
};

/// Evaluates arithmetic on numbers and names such as `data.shape[0]`, with + - * / and parentheses.
/// A division of whole numbers rounds down.
Quantity evaluate_quantity(std::string_view text,
                           const std::function<Quantity(const std::string&)>& value_of);

/// As `evaluate_quantity`, but the result must be a whole number.
Index evaluate(std::string_view text, const std::function<Index(const std::string&)>& value_of);

}  // namespace consistency
