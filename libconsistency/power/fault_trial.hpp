#pragma once

#include "libconsistency/power/ideal_kernel.hpp"
#include "libconsistency/run/run_group.hpp"

namespace consistency::power {

/// From worst to best.
enum class Detection { no_effect, missed, caught };

/// What one case, on one seed, would notice of faults in one of its contexts.
class FaultTrial {
 public:
  FaultTrial(const Spec& spec, const Catalogue& catalogue, int context, Seed seed);

  std::vector<Detection> test(std::span<const PlantedFault> plants) const;

 private:
  /// One run of the context, and under a fixed tolerance the runs that it is compared with.
  struct Run {
    IdealKernel subject;
    std::vector<std::pair<int, IdealKernel>> partners = {};
  };

  std::vector<Detection> against_bounds(const IdealKernel& subject,
                                        std::span<const PlantedFault> plants) const;
  Detection against_partners(const Run& run, const PlantedFault& plant) const;

  const Spec& spec_;
  int context_;
  bool shows_intermediates_;
  std::vector<std::vector<bool>> given_;  ///< By context and tensor.
  std::vector<Run> runs_;
};

}  // namespace consistency::power
