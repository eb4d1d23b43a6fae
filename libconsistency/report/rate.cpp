#include "libconsistency/report/rate.hpp"

#include <boost/math/distributions/binomial.hpp>

namespace consistency {
namespace {

using Binomial = boost::math::binomial_distribution<
    double, boost::math::policies::policy<boost::math::policies::promote_double<false>>>;

}  // namespace

Rate rate_of(std::uint64_t failures, std::uint64_t trials) {
  if (failures == 0 || failures > trials) return {0, 0, rate_ruled_out(failures, trials)};
  const auto k = static_cast<double>(failures);
  const auto n = static_cast<double>(trials);
  return {k / n, Binomial::find_lower_bound_on_p(n, k, 0.025),
          Binomial::find_upper_bound_on_p(n, k, 0.025)};
}

double rate_ruled_out(std::uint64_t failures, std::uint64_t trials) {
  if (failures >= trials) return 1;
  return Binomial::find_upper_bound_on_p(static_cast<double>(trials), static_cast<double>(failures),
                                         0.05);
}

}  // namespace consistency
