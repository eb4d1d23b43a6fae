#include "libconsistency/bounds/sample.hpp"

#include <mutex>
#include <numeric>
#include <set>

#include "libconsistency/core/parallel.hpp"
#include "libconsistency/random/counter_stream.hpp"

namespace consistency {
namespace {

/// Chooses positions along one axis.
class AxisSample {
 public:
  AxisSample(Index length, Index wanted, CounterStream& stream)
      : stream_(stream), positions_{0, length - 1} {
    // Kernels go wrong where a tile ends, and most of all in the last tile, which may be partial.
    const Index edges = std::max<Index>(wanted / 2, 4);
    for (const bool is_last : {true, false}) {
      for (const Index tile : {64, 32, 128, 16, 256, 8, 512, 1024, 4}) {
        if (tile >= length || count() >= std::min(edges, wanted - 1)) continue;
        const Index boundaries = (length - 1) / tile;
        const Index boundary = tile * (is_last ? boundaries : 1 + below(boundaries));
        positions_.insert({boundary - 1, boundary});
      }
    }
    // One from each of equal stretches, and then any.
    for (Index stretches = wanted - count(), k = 0; k < stretches; ++k) {
      const Index first = length / stretches * k;
      positions_.insert(first + below(k + 1 < stretches ? length / stretches : length - first));
    }
    while (count() < wanted) positions_.insert(below(length));
  }

  const std::set<Index>& positions() const { return positions_; }

 private:
  Index count() const { return std::ssize(positions_); }
  Index below(Index end) {
    double drawn = 0;
    stream_.integer({&drawn, 1}, end);
    return static_cast<Index>(drawn);
  }

  CounterStream& stream_;
  std::set<Index> positions_;
};

/// How many positions each axis gets: the same for all, as far as `most` lets them.
Shape positions_by_axis(const Shape& most, Index count) {
  std::vector<std::size_t> axes(most.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, {}, [&](std::size_t axis) { return most[axis]; });
  Shape counts(most.size());
  auto left = static_cast<double>(count);
  for (auto axes_left = static_cast<double>(axes.size()); const std::size_t axis : axes) {
    const Index even = std::lround(std::pow(left, 1 / axes_left--));
    counts[axis] = std::min(most[axis], std::max<Index>(even, 2));
    left /= static_cast<double>(counts[axis]);
  }
  return counts;
}

/// Adds up to `most` of the `length` elements that end at `last`, `stride` apart.
void add_line(Index last, Index length, Index stride, Index most, ElementSet& sample) {
  const Index step = (length + most - 1) / most;
  for (Index k = 0; k < length; k += step) sample.add(last - k * stride);
}

void add_non_finite(const Tensor& values, ElementSet& sample) {
  std::mutex mutex;
  in_parallel(values.size(), light_grain, [&](Index first, Index end) {
    std::vector<double> piece(end - first);
    convert(values.view().part(first, end), {piece.data(), DType::f64, end - first});
    const Index found = vectorised([&] {
      Index count = 0;
      for (const double value : piece) count += std::abs(value) < INFINITY ? 0 : 1;
      return count;
    });
    if (found == 0) return;
    const std::scoped_lock lock(mutex);
    for (Index i = first; i < end; ++i) {
      if (!std::isfinite(piece[i - first])) sample.add(i);
    }
  });
}

}  // namespace

ElementSet Sampling::grid(const Shape& shape, bool is_dear_by_matrix) const {
  const Index size = element_count(shape);
  if (count == 0 || size <= count) return ElementSet::all(size);
  const std::size_t rank = shape.size();

  ElementSet sample(size);
  if (rank > 1) {
    const Index most = count / 4 + 1;
    add_line(size - 1, shape.back(), 1, most, sample);
    if (!is_dear_by_matrix) add_line(size - 1, shape[rank - 2], shape.back(), most, sample);
  }

  Shape most = shape;
  for (std::size_t axis = 0; is_dear_by_matrix && axis + 2 < rank; ++axis)
    most[axis] = std::min<Index>(most[axis], axis + 3 == rank ? 3 : 2);
  const Shape counts = positions_by_axis(most, count - sample.count());
  CounterStream stream(seed, "sample");
  std::vector<Index> offsets{0};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const AxisSample along(shape[axis], counts[axis], stream);
    for (const Index outer : std::exchange(offsets, {})) {
      for (const Index position : along.positions())
        offsets.push_back(outer * shape[axis] + position);
    }
  }
  for (const Index offset : offsets) sample.add(offset);
  return sample;
}

ElementSet Sampling::of(const Program& program, TensorId id, const Tensor& values) const {
  if (count == 0) return ElementSet::all(values.size());
  ElementSet sample = grid(values.shape(), program.is_costly_gradient(id));
  if (!sample.is_all()) add_non_finite(values, sample);
  return sample;
}

}  // namespace consistency
