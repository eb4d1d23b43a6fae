#include "libconsistency/backend/operand.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include "libconsistency/core/parallel.hpp"

namespace consistency {
namespace {

/// Calls `body` with the dtype's poison, as an unsigned integer of its size. An element that still
/// holds it was not written, and one computed from it is an ordinary NaN.
template <class Body>
void with_poison(DType dtype, Body body) {
  const std::uint64_t poison = info_of(dtype).poison;
  switch (size_of(dtype)) {
    case 8: return body(poison);
    case 4: return body(static_cast<std::uint32_t>(poison));
    case 2: return body(static_cast<std::uint16_t>(poison));
    default: return body(static_cast<std::uint8_t>(poison));
  }
}

/// Whether a guard zone holds nothing but its poison.
template <class Bits>
bool is_intact(const Bits* zone, Index count, Bits poison) {
  return zone[0] == poison && std::memcmp(zone, zone + 1, (count - 1) * sizeof(Bits)) == 0;
}

/// Counts the elements that meet a condition, over one or more ranges, and notes the first.
struct Hits {
  Index first = 0;
  Index count = 0;

  template <class Condition>
  Hits& scan(Index begin, Index end, Condition condition) {
    // Counting first keeps the usual case, no hit, a loop that vectorises.
    std::atomic<Index> found = 0;
    in_parallel(end - begin, light_grain, [&](Index from, Index to) {
      const int in_piece = vectorised([=] {
        int hits = 0;
        for (Index i = begin + from; i < begin + to; ++i) hits += condition(i) ? 1 : 0;
        return hits;
      });
      if (in_piece > 0) found += in_piece;
    });
    if (count == 0 && found > 0) {
      for (first = begin; !condition(first);) ++first;
    }
    count += found;
    return *this;
  }
};

}  // namespace

std::size_t Operand::end() const {
  const std::size_t bytes = static_cast<std::size_t>(size) * size_of(dtype);
  return offset + (bytes + guard_bytes - 1) / guard_bytes * guard_bytes + guard_bytes;
}

void Operand::fill(std::byte* memory, const Tensors& tensors) const {
  const View elements = view(memory);
  with_poison(dtype, [&]<class Bits>(Bits poison) {
    Bits* const first = elements.as<Bits>();
    const auto padded_size = static_cast<Index>((end() - offset) / sizeof(Bits));
    const auto guard_size = static_cast<Index>(guard_bytes / sizeof(Bits));
    vectorised([=] {
      std::fill(first - guard_size, first, poison);
      std::fill(first + elements.size, first + padded_size, poison);
    });
    if (start != Start::loaded)
      fill_in_parallel<Bits>(first, elements.size, start == Start::zeroed ? 0 : poison);
  });

  if (start == Start::loaded) convert(tensors[loaded_from]->view(), elements);
}

void Operand::start_probe(std::byte* memory) const {
  if (duty != Duty::add_to) return;
  const View elements = view(memory);
  with_poison(dtype, [&]<class Bits>(Bits /*poison*/) {
    // All ones is a quiet NaN in every float type.
    std::fill_n(elements.as<Bits>(), elements.size, std::numeric_limits<Bits>::max());
  });
}

void Operand::inspect_probe(std::byte* memory, int step, PassOutput& output) const {
  if (duty != Duty::add_to) return;
  const View elements = view(memory);
  const Hits lost = with_type(dtype, [&]<class T>(T) {
    return Hits().scan(0, elements.size, [&](Index i) {
      return !std::isnan(static_cast<double>(elements.as<T>()[i]));
    });
  });
  if (lost.count > 0)
    output.breaches.push_back(
        {Breach::Kind::add_overwrote, step, name, shape, lost.first, lost.count});
}

void Operand::inspect(std::byte* memory, int step, PassOutput& output) const {
  const View elements = view(memory);
  const auto report = [&](Breach::Kind kind, const Hits& hits) {
    if (hits.count > 0)
      output.breaches.push_back({kind, step, name, shape, hits.first, hits.count});
  };
  with_poison(dtype, [&]<class Bits>(Bits poison) {
    const Bits* const bits = elements.as<Bits>();
    const auto written = [=](Index i) { return bits[i] != poison; };
    const auto guard_size = static_cast<Index>(guard_bytes / sizeof(Bits));
    const auto padded_size = static_cast<Index>((end() - offset) / sizeof(Bits));
    if (!is_intact(bits - guard_size, guard_size, poison) ||
        !is_intact(bits + size, padded_size - size, poison))
      report(Breach::Kind::out_of_bounds,
             Hits().scan(elements.size, padded_size, written).scan(-guard_size, 0, written));

    if (duty == Duty::leave_unwritten) {
      report(Breach::Kind::null_written, Hits().scan(0, elements.size, written));
    } else if (duty == Duty::write_all && has_spare_poison(dtype)) {
      report(Breach::Kind::unwritten, Hits().scan(0, elements.size, std::not_fn(written)));
    } else if (duty == Duty::keep) {
      if (is_converted(output.tensors[loaded_from]->view(), elements)) return;
      const SharedTensor original = stored_as(output.tensors[loaded_from], dtype);
      const Bits* const original_bits = original->view().as<Bits>();
      const Hits changed =
          Hits().scan(0, elements.size, [&](Index i) { return bits[i] != original_bits[i]; });
      report(Breach::Kind::input_modified, changed);
      output.breaches.back().before = original->at(changed.first);
      output.breaches.back().after = with_type(
          dtype, [&]<class T>(T) { return static_cast<double>(elements.as<T>()[changed.first]); });
    }
  });
}

SharedTensor Operand::result(std::byte* memory, const Program& program) const {
  if (SharedTensor last = last_result.lock(); last && is_converted(view(memory), last->view()))
    return last;
  Tensor copy(dtype, stored_shape(program));
  convert(view(memory), copy.view());
  SharedTensor shared = share(std::move(copy));
  last_result = shared;
  return shared;
}

OwnBlock::OwnBlock(const Operand& operand) {
  std::size_t room = operand.end() + Operand::guard_bytes;
  bytes_ = std::make_unique_for_overwrite<std::byte[]>(room);
  advise_huge_pages({bytes_.get(), room});
  void* start = bytes_.get();
  memory_ = static_cast<std::byte*>(std::align(Operand::guard_bytes, operand.end(), start, room));
}

SharedTensor OwnBlock::release(const Operand& operand, const Program& program) {
  return share(
      {operand.dtype, operand.stored_shape(program), std::move(bytes_), memory_ + operand.offset});
}

}  // namespace consistency
