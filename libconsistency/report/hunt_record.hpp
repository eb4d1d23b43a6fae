#pragma once

#include "libconsistency/core/text.hpp"
#include "libconsistency/random/stream.hpp"

namespace consistency {

/// What one case's hunt covered. Each of its findings is a case of the report, with a Trigger.
struct HuntRecord {
  struct Tried {
    std::string kind;
    std::uint64_t trials;
    std::uint64_t undecided;  ///< Those in which only a guard could have failed.
    Names varied;
  };

  /// The trials that a kernel turned down with the same words.
  struct Unsupported {
    std::string reason;
    std::string first_trial;
    std::uint64_t trials = 1;
  };

  Seed seed = 0;
  std::uint64_t trials = 0;  ///< As `--trials` counts them.
  std::uint64_t findings = 0;
  std::vector<Tried> tried = {};
  std::vector<Unsupported> unsupported = {};
  Names untried = {};
  Names notes = {};
};

/// What brings on a failure that a hunt found.
struct Trigger {
  std::string kind;
  std::string rule;     ///< "fails where data.shape[1] is odd and between 513 and 1,023"
  std::string shapes;   ///< Of the smallest case that was found.
  std::string spec;     ///< That case as JSON, or a list of those that lead up to it.
  std::string command;  ///< Replays it.
};

}  // namespace consistency
