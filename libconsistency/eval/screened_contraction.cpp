#include "libconsistency/eval/screened_contraction.hpp"

#include "libconsistency/eval/product_sums.hpp"

namespace consistency::reference {
namespace {

constexpr Index panel_depth = 256;
constexpr Index longest_side = 1024;

Index pieces_of(Index length, Index longest) { return (length + longest - 1) / longest; }

/// Computes tiles of one contraction. It leaves out the rows and columns that have nothing wanted.
template <class N>
class Tiles {
 public:
  explicit Tiles(const Contraction<N>& contraction)
      : c_(contraction), sums_(c_.empty_sum.rules()) {}

  void run(Index first_row, Index end_row, Index first_column, Index end_column) {
    choose_lines(first_row, end_row, first_column, end_column);
    if (rows_.empty()) return;
    sums_.reset(std::ssize(rows_), std::ssize(columns_));
    const Index part_depth = c_.stored_parts ? c_.stored_parts->depth : c_.depth;
    for (Index part = 0; part < c_.depth; part += part_depth) {
      for (Index k = 0; k < part_depth; k += panel_depth) {
        const Index depth = std::min(panel_depth, part_depth - k);
        left_.load(c_.left, rows_, part + k, depth);
        right_.load(c_.right, columns_, part + k, depth);
        sums_.add(rows_of(left_), rows_of(right_));
      }
      if (c_.stored_parts) sums_.store_part(c_.stored_parts->dtype);
    }
    for (Index r = 0; r < std::ssize(rows_); ++r) write_row(r);
  }

 private:
  void write_row(Index r) {
    const Index row = rows_[r], start = c_.row_start(row);
    const auto element_of = [&](Index k) { return start + columns_[k] * c_.column_stride; };
    if (c_.emit_total == nullptr) {
      return sums_.for_row(r, [&](Index k, Sum<N>& sum) {
        if (c_.wants(element_of(k))) c_.emit(element_of(k), row, columns_[k], sum);
      });
    }
    totals_.resize(columns_.size());
    sums_.total_row(r, totals_);
    for (Index k = 0; k < std::ssize(columns_); ++k) {
      if (c_.wants(element_of(k))) (*c_.emit_total)(element_of(k), totals_[k], 0);
    }
  }

  void choose_lines(Index first_row, Index end_row, Index first_column, Index end_column) {
    rows_.clear();
    std::vector<Index> starts;
    for (Index row = first_row; row < end_row; ++row) {
      if (!c_.wants_any(row, first_column, end_column)) continue;
      rows_.push_back(row);
      starts.push_back(c_.row_start(row));
    }
    columns_.clear();
    for (Index column = first_column; column < end_column; ++column) {
      if (std::ranges::any_of(
              starts, [&](Index start) { return c_.wants(start + column * c_.column_stride); }))
        columns_.push_back(column);
    }
  }

  const Contraction<N>& c_;
  std::vector<Index> rows_, columns_;
  std::vector<N> totals_;
  Panel<N> left_, right_;
  ProductSums<N> sums_;
};

}  // namespace

bool is_worth_a_blas(const ContractionSize& size) {
  return size.depth >= 16 && std::min(size.rows, size.columns) >= 4 &&
         size.rows * size.columns > (1 << 13) / size.depth;
}

template <class N>
void run_through_blas(const Contraction<N>& contraction, SliceTurns& turns) {
  // Each tile loads its own lines, so tiles are as large as the cache likes, while still being
  // enough for a few threads. They do not depend on the threads, so neither does any result.
  const Index rows = contraction.rows, columns = contraction.columns;
  const Index across = pieces_of(columns, longest_side);
  const Index down =
      std::max(pieces_of(rows, longest_side), std::min(pieces_of(4, across), rows / 256));

  Tiles<N> tiles(contraction);
  for (Index i = 0; i < down; ++i) {
    for (Index j = 0; j < across; ++j) {
      if (!turns.take()) continue;
      tiles.run(rows * i / down, rows * (i + 1) / down, columns * j / across,
                columns * (j + 1) / across);
    }
  }
}

template void run_through_blas(const Contraction<Screen>&, SliceTurns&);
template void run_through_blas(const Contraction<ScreenWide>&, SliceTurns&);

}  // namespace consistency::reference
