#pragma once

#include <cstdint>
#include <optional>

#include "libconsistency/numbers/plain.hpp"

namespace consistency::reference {

/// A bug in a kernel's sums or products. `power` plants one in any operator by running its
/// reference on Faulty numbers that point to this.
struct ArithmeticFault {
  bool drops_last_term = false;
  std::optional<FloatFormat> accumulator = {};  ///< Every addition is rounded to it.
  bool tf32 = false;
  /// A scatter loses this update, counting from 1 among those that meet an earlier one.
  std::uint64_t lost_update = 0;

  std::uint64_t contended_updates = 0;  ///< How many such updates there have been.
};

struct FaultyRules {
  ArithmeticFault* fault = nullptr;

  long double add(long double a, long double b) const {
    return fault->accumulator ? fault->accumulator->round(a + b) : a + b;
  }
};

using Faulty = Plain<FaultyRules>;

template <>
class Sum<Faulty> {
 public:
  explicit Sum(Faulty zero, const Truncation* /*truncation*/ = nullptr)
      : total_(zero), before_last_(zero) {}

  void operator+=(Faulty term) {
    if (term.value() == 0) return;
    before_last_ = total_;
    total_ = total_ + term;
    is_empty_ = false;
  }
  void add_product(Faulty a, Faulty b) {
    *this += fault().tf32 ? a.exactly(tf32_format.round(a.value()) * tf32_format.round(b.value()))
                          : a * b;
  }
  void update_atomically(Faulty term) {
    const bool is_contended = !is_empty_ && term.value() != 0;
    if (!is_contended || ++fault().contended_updates != fault().lost_update) *this += term;
  }
  void allow_atomic_flush() {}
  static double magnitude() { return 0; }
  Faulty total(PartialSums* /*earlier*/ = nullptr) const {
    return fault().drops_last_term ? before_last_ : total_;
  }

 private:
  ArithmeticFault& fault() const { return *total_.rules().fault; }

  Faulty total_;
  Faulty before_last_;
  bool is_empty_ = true;
};

}  // namespace consistency::reference
