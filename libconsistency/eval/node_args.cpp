#include "libconsistency/eval/node_args.hpp"

// Out of line, so that these compile once and not in every operator.
namespace consistency::reference {

template <class N>
N Reader<N>::read(Index i) const {
  if (error == ReadError::literal) return zero->constant(given->at(i)).stored_in(dtype);
  const N number = given != nullptr ? zero->given(given->at(i)) : computed->at(i, *zero);
  switch (error) {
    case ReadError::stored: return number.stored_in(dtype);
    case ReadError::stored_copy: return number.before_store(dtype);
    case ReadError::narrowed: return inexact(number);
    default: return number;
  }
}

template <class N>
void Writer<N>::add(Index i, const N& number) const {
  emit(i, initial[i] + number, static_cast<double>(number.value()));
}

template <class N>
void Writer<N>::add(Index i, Sum<N>& sum) const {
  sum += initial[i];
  const N total = sum.total();
  emit(i, total, static_cast<double>(total.value() - initial[i].value()));
}

template <class N>
void NodeArgs<N>::scatter(const Writer<N>& target, Index planes, Index plane_size,
                          const std::function<void(Index, Scatter<N>&)>& body) {
  const Index bands = (plane_size + max_held_numbers - 1) / max_held_numbers;
  for (Index slice = 0; target.wants_some() && slice < planes * bands; ++slice) {
    const Index plane = slice / bands;
    const Index first = slice % bands * max_held_numbers;
    const Index length = std::min(max_held_numbers, plane_size - first);
    const Index offset = plane * plane_size + first;
    if (!turns.take() || !target.wants_any(offset, length)) continue;

    Scatter<N> band{first, std::vector(length, sum())};
    body(plane, band);
    for (Index i = 0; i < length; ++i) {
      if (!target.wants(offset + i)) continue;
      band.sums[i].allow_atomic_flush();
      target.set(offset + i, band.sums[i]);
    }
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define INSTANTIATE(N)       \
  template struct Reader<N>; \
  template struct Writer<N>; \
  template struct NodeArgs<N>;
// NOLINTEND(bugprone-macro-parentheses)
CONSISTENCY_FOR_EACH_NUMBER(INSTANTIATE)
#undef INSTANTIATE

}  // namespace consistency::reference
