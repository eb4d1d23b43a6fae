#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "libconsistency/core/shape.hpp"

namespace consistency {

/// Some of the elements of one tensor, by their row-major offsets. It takes no memory while it has
/// none or all of them. Otherwise it keeps bits in pages, so a few elements of a huge tensor are
/// cheap too.
class ElementSet {
 public:
  /// Goes through the elements in order.
  struct Iterator {
    const ElementSet* set;
    Index element;

    Index operator*() const { return element; }
    void operator++() { element = set->first_in(element + 1, set->tensor_size_); }
    bool operator==(const Iterator&) const = default;
  };

  /// None yet, of a tensor of this size.
  explicit ElementSet(Index tensor_size = 0) : tensor_size_(tensor_size) {}
  static ElementSet all(Index tensor_size) {
    ElementSet set(tensor_size);
    set.count_ = tensor_size;
    return set;
  }

  Index tensor_size() const { return tensor_size_; }
  Index count() const { return count_; }
  bool is_empty() const { return count_ == 0; }
  bool is_all() const { return count_ == tensor_size_; }
  bool contains(Index i) const {
    return pages_.empty() ? count_ > 0 : (words_[word_of(i)] >> (i & 63) & 1) != 0;
  }
  /// Whether it has one of the `length` elements from `first` on, `stride` apart.
  bool contains_any(Index first, Index length, Index stride = 1) const;

  Iterator begin() const { return {this, first_in(0, tensor_size_)}; }
  Iterator end() const { return {this, tensor_size_}; }

  void add(Index i) {
    if (contains(i)) return;
    if (pages_.empty() || pages_[i >> page_shift] == 0) add_page(i >> page_shift);
    words_[word_of(i)] |= std::uint64_t{1} << (i & 63);
    ++count_;
  }
  /// In these two, `other` is of the same tensor.
  void add(const ElementSet& other);
  ElementSet without(const ElementSet& other) const;

  /// `runs` stretches of `length` of its elements, from all over it. Neighbours share most of their
  /// work, so they are cheaper to derive than as many that lie apart.
  ElementSet thinned(Index runs, Index length) const;

 private:
  static constexpr int page_shift = 12;
  static constexpr Index page_words = (1 << page_shift) / 64;

  std::size_t word_of(Index i) const {
    return pages_[i >> page_shift] * page_words + (i >> 6 & (page_words - 1));
  }
  /// The first element from `first` up to `end`, or else `end`.
  Index first_in(Index first, Index end) const {
    if (pages_.empty()) return count_ > 0 ? first : end;
    while (first < end) {
      if (const std::uint64_t rest = words_[word_of(first)] >> (first & 63))
        return std::min(first + std::countr_zero(rest), end);
      first = (first | (pages_[first >> page_shift] == 0 ? (1 << page_shift) - 1 : 63)) + 1;
    }
    return end;
  }
  void add_page(Index page);

  Index tensor_size_;
  Index count_ = 0;
  std::vector<std::uint32_t> pages_;  ///< Where each is in `words_`. The empty ones share page 0.
  std::vector<std::uint64_t> words_;
};

}  // namespace consistency
