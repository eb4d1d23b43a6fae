#pragma once

#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// Reads "expected_failure".
void read_expectations(const Json& root, Spec& spec);

/// Picks each case's expected failures. One filter sees all the cases of a file, so that it can
/// reject an expectation that applies to none of them.
class ExpectationFilter {
 public:
  /// Removes the spec's expectations that are for other cells of the matrix.
  void keep_those_of(Spec& spec);
  /// Fails for an expectation that matched no case. Context numbers are checked only with
  /// `has_own_contexts`, since --context may give fewer contexts than the spec does.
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
