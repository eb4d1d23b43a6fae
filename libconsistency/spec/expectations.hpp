#pragma once

#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// From "expected_failure".
void read_expectations(const Json& root, Spec& spec);

/// Sees all the cases of a file, since an expectation that none of them uses is a mistake.
class ExpectationFilter {
 public:
  /// Removes those that are for other cells of the matrix.
  void keep_those_of(Spec& spec);
  /// Contexts from the command line may be fewer than the spec's.
  void reject_unused(bool has_own_contexts) const;

 private:
  struct Use {
    Place place;
    bool has_case = false;
    bool has_context = false;
  };

  std::map<std::string, Use> uses_;  ///< By where each is written.
};

}  // namespace consistency::spec
