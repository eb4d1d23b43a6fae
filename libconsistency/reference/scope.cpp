#include "libconsistency/reference/scope.hpp"

// Out of line, so that these compile once and not in every operator.
namespace consistency::reference {

template <class N>
N Reader<N>::operator[](Index i) const {
  if (given == nullptr) return computed->at(i);
  if (is_literal) return stored(N::constant(given->at(i)));
  return N::given(given->at(i), dtype, is_intermediate);
}

template <class N>
void Writer<N>::set(Index i, const N& number) const {
  if (!initial) return emit(i, number, 0);
  emit(i, initial[i] + number, static_cast<double>(number.value()));
}

template <class N>
void Writer<N>::set(Index i, Sum<N>& sum) const {
  if (!initial) return emit(i, sum.total(), 0);
  sum += initial[i];
  const N total = sum.total();
  emit(i, total, static_cast<double>(total.value() - initial[i].value()));
}

template <class N>
void Scope<N>::contract(Index rows, Index columns, Index depth, const Factor& left,
                        const Factor& right,
                        const std::function<void(Index, Index, Sum<N>&)>& emit) {
  const Index tile = std::clamp<Index>(max_held / std::max<Index>(depth, 1), 1, 16);
  const Index held = std::min(depth, max_held);
  std::vector<N> left_rows;
  std::vector<N> right_column;
  slices((rows + tile - 1) / tile, [&](Index slice) {
    const Index first = slice * tile;
    const Index count = std::min(tile, rows - first);
    left_rows.clear();
    for (Index i = 0; i < count * held; ++i) left_rows.push_back(left(first + i / held, i % held));
    for (Index column = 0; column < columns; ++column) {
      right_column.clear();
      for (Index k = 0; k < held; ++k) right_column.push_back(right(k, column));
      for (Index row = 0; row < count; ++row) {
        Sum<N> sum;
        for (Index k = 0; k < held; ++k) sum += product(left_rows[row * held + k], right_column[k]);
        for (Index k = held; k < depth; ++k) sum += product(left(first + row, k), right(k, column));
        emit(first + row, column, sum);
      }
    }
  });
}

template <class N>
void Scope<N>::scatter(const Writer<N>& target, Index planes, Index plane_size,
                       const std::function<void(Index, Scatter<N>&)>& body) {
  const Index bands = (plane_size + max_held - 1) / max_held;
  slices(planes * bands, [&](Index slice) {
    const Index plane = slice / bands;
    const Index first = slice % bands * max_held;
    Scatter<N> band{first, std::vector<Sum<N>>(std::min(max_held, plane_size - first))};
    body(plane, band);
    for (Index i = 0; i < std::ssize(band.sums); ++i) {
      band.sums[i].allow_atomic_flush();
      target.set(plane * plane_size + first + i, band.sums[i]);
    }
  });
}

template struct Reader<Precise>;
template struct Reader<Quick>;
template struct Reader<QuickWide>;
template struct Reader<Thorough>;
template struct Writer<Precise>;
template struct Writer<Quick>;
template struct Writer<QuickWide>;
template struct Writer<Thorough>;
template struct Scope<Precise>;
template struct Scope<Quick>;
template struct Scope<QuickWide>;
template struct Scope<Thorough>;

}  // namespace consistency::reference
