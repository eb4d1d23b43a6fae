#pragma once

#include <filesystem>
#include <functional>

#include "libconsistency/backend/backend.hpp"
#include "libconsistency/compare/tolerance.hpp"
#include "libconsistency/io/json.hpp"
#include "libconsistency/random/special_values.hpp"
#include "libconsistency/spec/requirements.hpp"

namespace consistency {

namespace spec {
struct CasePlan;
}

/// How one source tensor gets its values.
struct Draw {
  TensorId tensor;
  Distribution distribution;
  Place place;
  Lattice lattice = {};
  std::optional<Special> special = {};
  /// What the spec would have drawn, where a recording gives the values instead.
  std::optional<Distribution> replaced = {};
};

/// The spec's "rng": which random generator draws the inputs.
struct Generator {
  struct Skip {
    enum class Kind { normal, uniform, uint32 };

    Kind kind;
    std::uint64_t count;
  };

  bool numpy = false;  ///< One NumPy stream for all draws, or else a counter stream for each.
  std::vector<Skip> skips = {};
};

enum class Cast {
  shared,       ///< The two sides of a pair get the draw rounded to what both can store.
  per_context,  ///< Each context rounds the draw itself.
};

/// One entry of "expected_failure". A field that is unset matches anything.
struct Expectation {
  std::string reason;
  std::optional<std::string> tensor = {};
  std::optional<std::string> cause = {};
  std::optional<int> context = {};
  std::string cell = {};  ///< It applies to the cases whose label contains this.
  bool is_strict = false;
  Place place = {};
};

/// One validated case: a spec file without a matrix, or one cell of its matrix. `read_specs` makes
/// them. It says what to compute, how to draw the inputs, on which contexts, and how to judge.
struct Spec {
  std::string name;
  std::string matrix_cell;  ///< "attrs.centered=true", "spec 1 (its name)", both, or empty.
  /// This case alone in the usual spelling, with the overrides applied. `read_case` takes it.
  std::shared_ptr<const Json> source;
  std::filesystem::path folder;  ///< Where the paths in `source` start from.
  Program program;
  std::vector<Draw> draws;  ///< In the order that the numpy generator makes them.
  Generator generator;
  std::vector<Context> contexts;
  Tolerance tolerance;
  std::string untraced_because;  ///< Where a reference could not be traced.
  Cast cast = Cast::shared;
  bool edges = false;
  std::vector<Expectation> expectations;
  Requirements requirements;
  Promises promises;
  std::optional<Seed> seed;
  /// Set only where sizes are drawn. `sizes` lists those of `program`, as "K=7, M=33", and `plan`
  /// rebuilds the program for others.
  std::string sizes;
  std::shared_ptr<const spec::CasePlan> plan;
  /// Set if a recording was made on the inputs of `seed`, so that no other seed may run. It is
  /// where the spec names that recording.
  std::optional<Place> seed_fixed_by;
  std::uint64_t memory_limit = UINT64_MAX;  ///< In bytes.
  Index sample = 0;  ///< As in Overrides. Always zero under a fixed tolerance.

  /// If true, `program` has the largest sizes, and each seed runs on `resized(seed)`.
  bool draws_sizes() const { return plan != nullptr; }
  /// The case with the sizes that this seed draws. Throws BadInput where they do not fit together.
  Spec resized(Seed drawing_seed) const;
};

}  // namespace consistency
