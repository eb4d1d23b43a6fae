#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "libconsistency/numbers/code_fault.hpp"
#include "libconsistency/numbers/plain.hpp"

namespace consistency::reference {

/// The terms from `first` up to `end`, of every sum that has `length` of them. In a contraction
/// only the products count, and not a bias.
struct TermRange {
  Index length, first, end;
};

/// What a reference's sums were like, for an explanation that looks for missing terms.
struct SumLog {
  std::vector<long double> last_terms;
  long double last_total = 0;
  std::set<Index> lengths;
  Index work = 0;  ///< The terms of all the sums.
};

/// A bug in a kernel's sums or products. It is planted in any operator by running the reference on
/// Faulty numbers that point to this. `power` asks whether a spec would catch it, and an
/// explanation whether it gives the very values that a kernel did.
struct ArithmeticFault {
  enum class Tf32 { no, rounded, truncated };

  bool drops_last_term = false;  ///< The last that is not zero.
  std::optional<TermRange> dropped = {};
  std::optional<FloatFormat> accumulator = {};  ///< Every addition is rounded to it.
  bool rounds_products = false;                 ///< To the accumulator, as without a fused add.
  Tf32 tf32 = Tf32::no;
  /// A scatter loses this update, counting from 1 among those that meet an earlier one.
  std::uint64_t lost_update = 0;
  CodeFault in_codes = CodeFault::none;

  std::uint64_t contended_updates = 0;  ///< How many such updates there have been.
  SumLog* log = nullptr;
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

  void operator+=(Faulty term);
  void add_product(Faulty a, Faulty b);
  void update_atomically(Faulty term);
  void allow_atomic_flush() {}
  static double magnitude() { return 0; }
  Faulty total(PartialSums* earlier = nullptr) const;

 private:
  ArithmeticFault& fault() const { return *total_.rules().fault; }
  void add(Faulty term, bool counts);

  Faulty total_;
  Faulty before_last_;
  bool is_empty_ = true;
  bool has_products_ = false;
  std::vector<long double> terms_;  ///< Only where the fault needs them.
};

}  // namespace consistency::reference
