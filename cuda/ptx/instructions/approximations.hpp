#pragma once

// The special function unit. Its tables are not published, so each function errs here by a share of
// its documented limit that depends only on the argument. Where a device is exact, so is this.
namespace consistency::cuda::ptx::approximate {

double reciprocal(double x);
double root(double x);
double reciprocal_root(double x);
double exp2(double x);
double log2(double x);
double sin(double x);
double cos(double x);
double tanh(double x);

}  // namespace consistency::cuda::ptx::approximate
