#pragma once

#include "libconsistency/compare/error_map.hpp"
#include "libconsistency/explain/wording.hpp"
#include "libconsistency/graph/precision.hpp"

namespace consistency {

/// The start of a tensor.
struct Excerpt {
  Shape shape;
  std::vector<double> values;  ///< The first few of its first row.

  template <class ValueAt>
  static Excerpt of(const Shape& shape, ValueAt value_at) {
    constexpr Index length = 5;
    Excerpt excerpt{shape, {}};
    for (Index i = 0; i < (shape.empty() ? 1 : std::min(length, shape.back())); ++i)
      excerpt.values.push_back(value_at(i));
    return excerpt;
  }
};

/// The inputs and results of a failing run, kept so that it can be saved or shrunk.
struct Evidence {
  Tensors sources;                           ///< Each context got its own rounding of these.
  std::map<int, Tensors> results;            ///< The training pass's tensors, by context.
  std::map<int, Precision> precisions = {};  ///< With any freedom that a run declared itself.
};

/// One thing that went wrong on one seed: a tensor on which sides `a` and `b` disagree, a broken
/// guard, or a crash. The checks in run/ make them. Side `b` is another context or the reference.
/// It holds the worst element and the explanation.
struct Failure {
  Seed seed = 0;
  Phase phase = Phase::train;
  std::string tensor;
  std::string label = {};  ///< As the text report names it: a gradient goes by its input.
  int a_context = 0;
  int b_context = reference_context;
  std::string guard = {};   ///< Empty for a comparison.
  bool is_refusal = false;  ///< The crash was an exception or a status of the kernel's own.

  // The worst element.
  double error = 0;
  Shape location = {};
  double a = 0;
  double b = 0;
  DType dtype = DType::f64;
  std::optional<Allowance> allowance = {};  ///< Set under a fixed tolerance.
  double bound = 0;                         ///< Otherwise, the derived bound at that element.

  Index failed = 0;
  Index elements = 0;        ///< Those that were judged.
  bool is_estimate = false;  ///< `failed` comes from a sample.
  Excerpt a_excerpt = {};
  Excerpt b_excerpt = {};
  Explanation explanation = {};
  std::string sizes = {};     ///< The sizes that the seed drew.
  Names attributes = {};      ///< Those in effect, where it drew sizes.
  std::string expected = {};  ///< The spec's reason, where it expects this failure.

  // Set only if ReportExtras asks for them, and kept only for the worst seed of each FailureGroup.
  std::shared_ptr<const ErrorMap> map = {};
  std::shared_ptr<const Evidence> evidence = {};
};

/// A broken guard is worse than a mismatch. Then the larger error is worse, and then training.
inline bool is_worse(const Failure& x, const Failure& y) {
  return std::tuple(!x.guard.empty(), x.error, x.phase) >
         std::tuple(!y.guard.empty(), y.error, y.phase);
}

}  // namespace consistency
