#include "libconsistency/eval/screened_contraction.hpp"

#include "libconsistency/core/blas.hpp"
#include "libconsistency/core/vectorised.hpp"

namespace consistency::reference {
namespace {

constexpr Index panel_depth = 512;
constexpr Index panel_columns = 512;

/// Some lines of a factor, over a stretch of the depth.
struct Panel {
  Index lines = 0;
  Index depth = 0;
  std::vector<double> values, squares, variances;
  std::vector<double> nonzeros;  ///< For each line.
  bool has_zeros = false;
  bool has_errors = false;

  void load(const Factor<Screen>& factor, Index first_line, Index count, Index first,
            Index length) {
    lines = count;
    depth = length;
    has_zeros = has_errors = false;
    for (auto* matrix : {&values, &squares, &variances}) matrix->resize(lines * depth);
    nonzeros.resize(lines);
    std::array<Screen, panel_depth> terms;
    for (Index line = 0; line < lines; ++line) {
      factor.fill(first_line + line, first, std::span(terms).first(depth));
      vectorised([&] { take(line, terms.data()); });
    }
  }

  std::vector<double> indicators() const {
    std::vector<double> ones(values.size());
    std::ranges::transform(values, ones.begin(), [](double value) { return value != 0 ? 1 : 0; });
    return ones;
  }

 private:
  void take(Index line, const Screen* __restrict terms) {
    Index nonzero = 0;
    Index inexact = 0;
    for (Index k = 0, at = line * depth; k < depth; ++k, ++at) {
      values[at] = terms[k].value();
      squares[at] = terms[k].value() * terms[k].value();
      variances[at] = terms[k].variance();
      nonzero += static_cast<Index>(terms[k].value() != 0);
      inexact += static_cast<Index>(terms[k].variance() != 0);
    }
    nonzeros[line] = static_cast<double>(nonzero);
    has_zeros |= nonzero < depth;
    has_errors |= inexact > 0;
  }
};

/// The sums of a band of rows.
class Band {
 public:
  explicit Band(const Contraction<Screen>& contraction) : c_(contraction) {}

  void compute(Index first_row, Index rows) {
    for (auto* matrix : {&counts_, &values_, &squares_, &variances_})
      matrix->assign(rows * c_.columns, 0);
    for (Index k = 0; k < c_.depth; k += panel_depth) {
      const Index depth = std::min(panel_depth, c_.depth - k);
      left_.load(c_.left, first_row, rows, k, depth);
      for (Index column = 0; column < c_.columns; column += panel_columns) {
        const bool is_loaded = right_.lines == c_.columns && right_.depth == c_.depth;
        if (!is_loaded)
          right_.load(c_.right, column, std::min(panel_columns, c_.columns - column), k, depth);
        add_panels(column);
      }
    }
  }

  Sum<Screen>::Totals totals_at(Index row, Index column) const {
    const Index i = row * c_.columns + column;
    return {counts_[i], values_[i], squares_[i], variances_[i]};
  }

 private:
  void add_panels(Index first_column) {
    const auto add = [&](const std::vector<double>& left, const std::vector<double>& right,
                         std::vector<double>& sums) {
      blas_gemm<double>(left_.lines, right_.lines, left_.depth, {left.data(), left_.depth},
                        {right.data(), 1, right_.depth}, {&sums[first_column], c_.columns});
    };
    add(left_.values, right_.values, values_);
    add(left_.squares, right_.squares, squares_);
    if (left_.has_errors) add(left_.variances, right_.squares, variances_);
    if (right_.has_errors) add(left_.squares, right_.variances, variances_);
    if (left_.has_zeros && right_.has_zeros)
      return add(left_.indicators(), right_.indicators(), counts_);

    const auto depth = static_cast<double>(left_.depth);
    for (Index row = 0; row < left_.lines; ++row) {
      double* const counts = &counts_[row * c_.columns + first_column];
      for (Index column = 0; column < right_.lines; ++column)
        counts[column] += left_.nonzeros[row] + right_.nonzeros[column] - depth;
    }
  }

  const Contraction<Screen>& c_;
  Panel left_, right_;
  std::vector<double> counts_, values_, squares_, variances_;
};

}  // namespace

std::size_t add_products_in_lanes(std::span<const Screen> left, std::span<const Screen> right,
                                  Sum<Screen>& sum) {
  constexpr std::size_t lanes = 8;

  std::array<double, lanes> counts{}, values{}, squares{}, variances{};
  const std::size_t taken = left.size() / lanes * lanes;
  vectorised([&, x = left.data(), y = right.data()] {
    for (std::size_t k = 0; k < taken; k += lanes) {
#pragma omp simd
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        const double a = x[k + lane].value(), b = y[k + lane].value();
        counts[lane] += a * b != 0 ? 1 : 0;
        values[lane] += a * b;
        squares[lane] += (a * b) * (a * b);
        variances[lane] += b * b * x[k + lane].variance() + a * a * y[k + lane].variance();
      }
    }
  });
  for (std::size_t lane = 0; lane < lanes; ++lane)
    sum += {counts[lane], values[lane], squares[lane], variances[lane]};
  return taken;
}

bool is_worth_a_blas(const Contraction<Screen>& contraction) {
  constexpr Index largest_band = 1 << 22;  // Of 32 bytes each. A band is at least one slice.
  return contraction.rows_per_slice() * contraction.columns <= largest_band &&
         contraction.depth >= 16 && std::min(contraction.rows, contraction.columns) >= 4 &&
         contraction.rows * contraction.columns > (1 << 13) / contraction.depth;
}

void run_through_blas(const Contraction<Screen>& contraction, SliceTurns& turns) {
  // The right factor is loaded again for each band, so bands are as tall as memory allows, while
  // still being enough for a few threads.
  const Index slice_rows = contraction.rows_per_slice();
  const Index wanted =
      std::min({(contraction.rows + 3) / 4 + 15, Index{256}, (1 << 20) / contraction.columns});
  const Index band_rows = std::max<Index>(wanted / slice_rows, 1) * slice_rows;

  Band band(contraction);
  for (Index first = 0; first < contraction.rows; first += band_rows) {
    const Index rows = std::min(band_rows, contraction.rows - first);
    if (!turns.take()) continue;
    band.compute(first, rows);
    for (Index row = 0; row < rows; ++row) {
      for (Index column = 0; column < contraction.columns; ++column) {
        Sum<Screen> sum = contraction.empty_sum;
        sum += band.totals_at(row, column);
        contraction.emit(first + row, column, sum);
      }
    }
  }
}

}  // namespace consistency::reference
