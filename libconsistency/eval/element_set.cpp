#include "libconsistency/eval/element_set.hpp"

#include <cmath>
#include <numbers>

namespace consistency {

bool ElementSet::contains_any(Index first, Index length, Index stride) const {
  if (pages_.empty()) return count_ > 0;
  if (stride == 1) return first_in(first, first + length) < first + length;
  for (Index k = 0; k < length; ++k) {
    if (contains(first + k * stride)) return true;
  }
  return false;
}

void ElementSet::add_page(Index page) {
  if (pages_.empty()) {
    pages_.resize((tensor_size_ >> page_shift) + 1);
    words_.resize(page_words);
  }
  pages_[page] = static_cast<std::uint32_t>(words_.size() / page_words);
  words_.resize(words_.size() + page_words);
}

void ElementSet::add(const ElementSet& other) {
  if (is_empty() || other.is_all()) {
    *this = other;
  } else if (!is_all()) {
    for (const Index i : other) add(i);
  }
}

ElementSet ElementSet::without(const ElementSet& other) const {
  if (other.is_empty()) return *this;
  ElementSet rest(tensor_size_);
  if (other.is_all()) return rest;
  for (const Index i : *this) {
    if (!other.contains(i)) rest.add(i);
  }
  return rest;
}

ElementSet ElementSet::thinned(Index runs, Index length) const {
  if (count_ <= runs * length) return *this;
  ElementSet thin(tensor_size_);
  const Index stride = count_ / runs;
  Iterator at = begin();
  Index rank = 0;
  for (Index run = 0; run < runs; ++run) {
    // Evenly spaced runs could all fall in the same columns.
    const double phase = std::fmod(static_cast<double>(run + 1) * std::numbers::phi, 1);
    const Index first =
        run * stride + static_cast<Index>(phase * static_cast<double>(stride - length + 1));
    if (is_all()) at.element = rank = first;
    for (; rank < first + length; ++rank, ++at) {
      if (rank >= first) thin.add(*at);
    }
  }
  return thin;
}

}  // namespace consistency
