#pragma once

#include "libconsistency/power/ideal_kernel.hpp"
#include "libconsistency/run/run_group.hpp"

namespace consistency::power {

/// What a test made of a planted fault. Ordered from worst to best, so std::max combines them.
enum class Detection { no_effect, missed, caught };

/// Tests which planted faults one case would catch in one of its contexts, on one seed. `survey`
/// makes one for each such combination. It holds an IdealKernel in place of that context, and of
/// each context that it is compared with.
class FaultTrial {
 public:
  FaultTrial(const Spec& spec, const Catalogue& catalogue, int context, Seed seed);

  std::vector<Detection> test(std::span<const PlantedFault> planted_faults) const;

 private:
  /// One run of the context, and under a fixed tolerance the runs that it is compared with.
  struct Run {
    IdealKernel subject;
    std::vector<std::pair<int, IdealKernel>> partners = {};
  };

  std::vector<Detection> against_bounds(const IdealKernel& subject,
                                        std::span<const PlantedFault> planted_faults) const;
  Detection against_partners(const Run& run, const PlantedFault& planted) const;

  const Spec& spec_;
  int context_;
  bool shows_intermediates_;
  std::vector<std::vector<bool>> given_;  ///< By context and tensor.
  std::vector<Run> runs_;
};

}  // namespace consistency::power
