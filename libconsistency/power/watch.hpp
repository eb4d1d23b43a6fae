#pragma once

#include "libconsistency/power/stand_in.hpp"
#include "libconsistency/run/rounds.hpp"

namespace consistency::power {

/// From worst to best.
enum class Sighting { no_effect, missed, caught };

/// What one case, on one seed, would notice of faults in one of its contexts.
class Watch {
 public:
  Watch(const Spec& spec, const Catalogue& catalogue, int context, Seed seed);

  std::vector<Sighting> test(std::span<const Plant> plants) const;

 private:
  /// One run of the context, and under a fixed tolerance the runs that it is compared with.
  struct Run {
    StandIn subject;
    std::vector<std::pair<int, StandIn>> partners = {};
  };

  std::vector<Sighting> against_bounds(const StandIn& subject, std::span<const Plant> plants) const;
  Sighting against_partners(const Run& run, const Plant& plant) const;

  const Spec& spec_;
  int context_;
  bool shows_intermediates_;
  std::vector<std::vector<bool>> given_;  ///< By context and tensor.
  std::vector<Run> runs_;
};

}  // namespace consistency::power
