#pragma once

#include <concepts>

#include "libconsistency/numbers/faulty.hpp"
#include "libconsistency/numbers/perturbed.hpp"
#include "libconsistency/numbers/screen_sum.hpp"
#include "libconsistency/numbers/tracked_column.hpp"
#include "libconsistency/numbers/tracked_sum.hpp"

// A reference is a template over its number type N, so one formula gives the true value, the error
// bound and the planted faults. It computes with + - * / and the functions below, and has no
// comparisons: branches go through choice.hpp, and maxima through eval/max_candidates.hpp.
//
// Every number knows the arithmetic that it stands for, and passes that on to what is computed from
// it. So a new number comes from the node's NodeArgs, or is made like one that is at hand.
namespace consistency::reference {

template <class N>
concept Number = requires {
  N::tracks_error;
};

/// Every reference is compiled for each of these.
#define CONSISTENCY_FOR_EACH_NUMBER(X) \
  X(Precise) X(Faulty) X(Perturbed) X(Screen) X(ScreenWide) X(Quick) X(QuickWide) X(Thorough)

/// A whole number, in the arithmetic of `like`.
template <Number N>
N whole_like(const N& like, Index value) {
  return like.whole(value);
}

template <Number N>
[[gnu::always_inline]] inline N operator-(const N& a, const N& b) {
  return a + -b;
}

// A whole number may stand on either side of an operator.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is an operator
#define CONSISTENCY_MIX_WHOLE_NUMBERS(op)                                         \
  template <Number N>                                                             \
  [[gnu::always_inline]] inline N operator op(const N& a, std::integral auto b) { \
    return a op a.whole(b);                                                       \
  }                                                                               \
  template <Number N>                                                             \
  [[gnu::always_inline]] inline N operator op(std::integral auto a, const N& b) { \
    return b.whole(a) op b;                                                       \
  }
// NOLINTEND(bugprone-macro-parentheses)
CONSISTENCY_MIX_WHOLE_NUMBERS(+)
CONSISTENCY_MIX_WHOLE_NUMBERS(-)
CONSISTENCY_MIX_WHOLE_NUMBERS(*)
CONSISTENCY_MIX_WHOLE_NUMBERS(/)
#undef CONSISTENCY_MIX_WHOLE_NUMBERS

/// A value that kernels may round even where it could be exact.
template <Number N>
N inexact(const N& a) {
  return a.rounded_again();
}

/// For a value whose own error cancels, as the shift of a softmax does.
template <Number N>
N without_error(const N& a) {
  return a.exactly(a.value());
}

/// Zero, with the error of `a`.
template <Number N>
N error_of(const N& a) {
  return a - without_error(a);
}

/// `a`, which other good formulas reach only where their `step` is finite.
template <Number N>
N assuming_finite(const N& a, const N& step) {
  return a.unless_infinite(step);
}

/// A rounding that is part of the definition.
template <Number N>
N rounded_to(const N& a, DType dtype) {
  return a.is_exact() ? a.constant(format_of(dtype).round(a.value())) : a.stored_in(dtype);
}

/// The i-th of `count` evenly spaced values, however a kernel steps them.
template <Number N>
N spaced(const N& first, const N& last, Index count, Index i) {
  return first.spaced_towards(last, count, i);
}

// clang-format off
template <Number N> N square(const N& a) { return a.squared(); }
template <Number N> N sqrt(const N& a) { return a.template apply<Root>(); }
template <Number N> N log(const N& a) { return a.template apply<Log>(); }
template <Number N> N tanh(const N& a) { return a.template apply<Tanh>(); }
template <Number N> N erf(const N& a) { return a.template apply<Erf>(); }
template <Number N> N erfc(const N& a) { return a.template apply<Erfc>(); }
template <Number N> N expm1(const N& a) { return a.template apply<Expm1>(); }
template <Number N> N log1p(const N& a) { return a.template apply<Log1p>(); }
template <Number N> N atan(const N& a) { return a.template apply<Arctangent>(); }
template <Number N> N asin(const N& a) { return a.template apply<Arcsine>(); }
template <Number N> N acos(const N& a) { return a.template apply<Arccosine>(); }
template <Number N> N sin(const N& a) { return a.template apply<Sine>(); }
template <Number N> N cos(const N& a) { return a.template apply<Cosine>(); }
template <Number N> N pow(const N& a, const N& b) { return a.template apply<Power>(b); }
// clang-format on

/// Fast kernels scale the argument, which rounds it, and take a power of two.
template <Number N>
[[gnu::always_inline]] inline N exp(const N& a) {
  return inexact(a).template apply<Exp>();
}

}  // namespace consistency::reference
