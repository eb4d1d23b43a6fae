#include "libconsistency/numbers/faulty.hpp"

#include <numeric>

namespace consistency::reference {
namespace {

long double as_factor(long double value, ArithmeticFault::Tf32 tf32) {
  if (tf32 == ArithmeticFault::Tf32::no) return value;
  if (tf32 == ArithmeticFault::Tf32::rounded) return tf32_format.round(value);
  return tf32_format.truncate(value);
}

}  // namespace

void Sum<Faulty>::add(Faulty term, bool counts) {
  if (counts && (fault().dropped || fault().log != nullptr)) terms_.push_back(term.value());
  if (term.value() == 0) return;
  before_last_ = total_;
  total_ = total_ + term;
  is_empty_ = false;
}

void Sum<Faulty>::operator+=(Faulty term) { add(term, /*counts=*/!has_products_); }

void Sum<Faulty>::add_product(Faulty a, Faulty b) {
  const ArithmeticFault& planted = fault();
  long double product = as_factor(a.value(), planted.tf32) * as_factor(b.value(), planted.tf32);
  if (planted.rounds_products && planted.accumulator) product = planted.accumulator->round(product);
  has_products_ = true;
  add(a.exactly(product), /*counts=*/true);
}

void Sum<Faulty>::update_atomically(Faulty term) {
  const bool is_contended = !is_empty_ && term.value() != 0;
  if (!is_contended || ++fault().contended_updates != fault().lost_update) *this += term;
}

Faulty Sum<Faulty>::total(PartialSums* earlier) const {
  // A scan asks for a total at every term, and has no one length.
  const bool is_scan = earlier != nullptr;
  if (SumLog* const log = fault().log; log != nullptr && !is_scan) {
    log->last_terms = terms_;
    log->last_total = total_.value();
    log->lengths.insert(std::ssize(terms_));
    log->work += std::ssize(terms_);
  }
  const std::optional<TermRange>& dropped = fault().dropped;
  if (dropped && dropped->length == std::ssize(terms_) && !is_scan) {
    return total_.exactly(total_.value() - std::reduce(terms_.begin() + dropped->first,
                                                       terms_.begin() + dropped->end));
  }
  return fault().drops_last_term ? before_last_ : total_;
}

}  // namespace consistency::reference
