#pragma once

#include <optional>

#include "libconsistency/core/dtype.hpp"

namespace consistency::reference {

/// A fault in the plain number's sums and products, on this thread, while this object lives.
/// That is how `power` plants one in any operator.
class Sabotage {
 public:
  struct Plan {
    bool drops_last_term = false;
    std::optional<FloatFormat> accumulator = {};  ///< Every addition is rounded to it.
    bool tf32 = false;
    /// A scatter loses this update, counting from 1 among those that meet an earlier one.
    std::uint64_t lost_update = 0;
  };

  explicit Sabotage(const Plan& faults) : plan(faults) { active = this; }
  Sabotage(const Sabotage&) = delete;
  Sabotage& operator=(const Sabotage&) = delete;
  ~Sabotage() { active = nullptr; }

  /// Null in an honest run.
  static Sabotage* current() { return active; }

  const Plan plan;
  std::uint64_t contended_updates = 0;

 private:
  static inline constinit thread_local Sabotage* active = nullptr;
};

}  // namespace consistency::reference
