#pragma once

#include <functional>

#include "libconsistency/graph/program.hpp"
#include "libconsistency/io/json.hpp"

namespace consistency {

/// A spec's "requires": the inputs that its kernel was written for. `hunt` and `shrink` stay inside
/// them.
struct Requirements {
  struct Size {
    std::string input;
    std::size_t axis;
    Place place;
    Index least = 0;
    Index most = Json::max_exact;
    Index multiple = 1;
    bool is_power_of_two = false;
    Shape choices = {};

    bool allows(Index size) const;
  };

  std::vector<Size> sizes = {};
  bool is_finite = false;
  bool is_nonempty = false;
  std::optional<std::set<Layout>> layouts = {};  ///< Beside contiguous. Unset for any.

  bool allows(const std::string& input, std::size_t axis, Index size) const;
  bool fixes(const std::string& input, std::size_t axis) const;
  bool allows(Layout layout) const { return !layouts || layouts->contains(layout); }
};

/// A spec's "promises": what its kernel guarantees to the bit. `hunt` holds it to them.
struct Promises {
  bool is_repeatable = false;
  bool is_batch_invariant = false;
};

namespace spec {

/// Fails where an input's shape breaks one of the "sizes".
Requirements read_requirements(const Json& root, const Program& program);
Promises read_promises(const Json& root);

}  // namespace spec
}  // namespace consistency
