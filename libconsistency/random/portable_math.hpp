#pragma once

// A seed must draw the same bits on every machine, and the C library's log and sine differ in the
// last bit between versions and instruction sets. These use correctly rounded operations only.
// Changing one changes what stored seeds draw.
namespace consistency::portable {

/// Within 3 ULP, without branches. `x` is positive and normal.
double log(double x);

/// Within 0.501 ULP, so nearly always the nearest double.
double rounded_log(double x);

struct Direction {
  double cosine;
  double sine;
};

/// The point on the unit circle after `turns` of a full turn, for `turns` in [0, 1).
Direction direction(double turns);

}  // namespace consistency::portable
