#include "libconsistency/eval/node_args.hpp"

// Out of line, so that these compile once and not in every operator.
namespace consistency::reference {

template <class N>
N Reader<N>::read(Index i) const {
  if (given == nullptr) return computed->at(i);
  if (is_literal) return stored(N::constant(given->at(i)));
  return N::given(given->at(i), dtype, is_intermediate);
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
  constexpr Index max_held = Contraction<N>::max_held;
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
template struct Reader<Screen>;
template struct Reader<Quick>;
template struct Reader<QuickWide>;
template struct Reader<Thorough>;
template struct Writer<Precise>;
template struct Writer<Screen>;
template struct Writer<Quick>;
template struct Writer<QuickWide>;
template struct Writer<Thorough>;
template struct NodeArgs<Precise>;
template struct NodeArgs<Screen>;
template struct NodeArgs<Quick>;
template struct NodeArgs<QuickWide>;
template struct NodeArgs<Thorough>;

}  // namespace consistency::reference
