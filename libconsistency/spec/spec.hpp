#pragma once

#include <functional>

#include "libconsistency/backend/backend.hpp"
#include "libconsistency/compare/tolerance.hpp"
#include "libconsistency/io/json.hpp"

namespace consistency {

/// How one source tensor gets its values.
struct Draw {
  TensorId tensor;
  Distribution distribution;
  Place place;
  Lattice lattice = {};
};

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

/// One validated case: a spec file without a matrix, or one cell of its matrix.
struct Spec {
  std::string name;
  std::string matrix_cell;  ///< "attrs.centered=true, attrs.steps=2", or empty.
  Program program;
  std::vector<Draw> draws;  ///< In the order that the numpy generator makes them.
  Generator generator;
  std::vector<Context> contexts;
  Tolerance tolerance;
  Cast cast = Cast::shared;
  bool edges = false;
  std::optional<Seed> seed;
  /// Where sizes are drawn: the ones that this has, as "K=7, M=33", and the case for any seed.
  std::string sizes;
  std::function<Spec(Seed)> resized;
  /// A recording that was made on the inputs of `seed`, so that no other seed may run.
  std::optional<Place> seed_fixed_by;
};

}  // namespace consistency
