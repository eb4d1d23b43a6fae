#pragma once

#include <tuple>

#include "libconsistency/numbers/precise.hpp"
#include "libconsistency/numbers/screen.hpp"
#include "libconsistency/numbers/tracked_column.hpp"
#include "libconsistency/numbers/tracked_sum.hpp"

// A reference is a template over its number type N, and uses only these:
//
//   + - * / sqrt square        arithmetic; whole numbers mix in
//   exp log tanh erf sin cos pow   library functions
//   N::constant(0.9)           a real attribute or literal
//   N::exactly(value)          a value whose own error cancels, as the shift of a softmax does
//   error_of(x)                zero, with the error of x
//   inexact(x)                 a value that kernels may round even where it could be exact
//   assuming_finite(x, step)   x, which other good formulas reach only where `step` is finite
//   N::spaced(a, b, count, i)  the i-th of evenly spaced values, however a kernel steps them
//   product(a, b)              a product inside a contraction, where TF32 may round the operands
//   Sum<N>                     a sum in any order
//   stored(x)                  a value that good kernels keep in the storage type
//   rounded_to(x, dtype)       a rounding that is part of the definition
//   choice.hpp, contest.hpp    branches and maxima: N has no comparisons of its own
namespace consistency::reference {

template <class N>
N error_of(const N& number) {
  return number - N::exactly(number.value());
}

/// Every reference is compiled for each of these.
template <template <class> class Each>
using ForEachNumber =
    std::tuple<Each<Precise>, Each<Screen>, Each<Quick>, Each<QuickWide>, Each<Thorough>>;

}  // namespace consistency::reference
