#pragma once

#include "ops/attention/tile.hpp"
#include "ops/common/formulas.hpp"

namespace consistency::ops::attention {

template <class N>
bool wants_line(const reference::Writer<N>& target, Index line, Index width) {
  return target.wants_any(line * width, width);
}

/// The reference as the screen runs it on large heads: the same formula, a Tile at a time.
template <class N>
class TiledReference {
 public:
  TiledReference(reference::NodeArgs<N>& args, const Geometry& geometry)
      : args_(args), g_(geometry), tile_(args, geometry), of_queries_(args.product_rules) {}

  void forward() {
    const auto is_wanted = [&](Index row) {
      return wants_line(args_.results[0], row, g_.value_width);
    };
    for (Index head = 0; head < g_.heads(); ++head) {
      for_each_block(head, is_wanted, [&](std::span<const Index> rows) {
        if (args_.turns.take()) write(args_.results[0], tile_.attend(rows), rows, g_.value_width);
      });
    }
  }

  /// A key's gradient sums over all the rows of its head, so each key head is a slice.
  void backward() {
    std::vector<Index> all_keys(g_.keys);
    std::iota(all_keys.begin(), all_keys.end(), 0);
    for (Index key_head = 0; key_head < g_.key_heads; ++key_head) {
      if (!args_.turns.take()) continue;
      std::vector<Index> keys;
      std::ranges::copy_if(all_keys, std::back_inserter(keys), [&](Index k) {
        const Index column = key_head * g_.keys + k;
        return wants_line(args_.input_grads[port::key], column, g_.width) ||
               wants_line(args_.input_grads[port::value], column, g_.value_width);
      });
      if (!keys.empty()) key_gradients(key_head, keys);
      if (keys == all_keys) continue;
      const auto is_wanted = [&](Index row) {
        return wants_line(args_.input_grads[port::query], row, g_.width);
      };
      for (Index head = key_head * g_.group; head < (key_head + 1) * g_.group; ++head) {
        for_each_block(head, is_wanted, [&](std::span<const Index> rows) {
          differentiate(rows, all_keys);
          query_gradients(rows);
        });
      }
    }
    if (args_.input_grads[port::mask].wants_some()) mask_gradient(all_keys);
  }

 private:
  using Sum = reference::Sum<N>;
  using ProductSums = reference::ProductSums<N>;

  template <class IsWanted, class Body>
  void for_each_block(Index head, IsWanted is_wanted, Body body) const {
    std::vector<Index> rows;
    for (Index row = head * g_.queries; row < (head + 1) * g_.queries; ++row) {
      if (is_wanted(row)) rows.push_back(row);
    }
    const std::size_t most = Tile<N>::most_rows(g_);
    for (std::size_t first = 0; first < rows.size(); first += most)
      body(std::span(rows).subspan(first, std::min(most, rows.size() - first)));
  }

  void write(const reference::Writer<N>& target, ProductSums& sums, std::span<const Index> lines,
             Index width, bool is_scaled_later = false, std::span<const N> more = {}) const {
    for (Index r = 0; r < std::ssize(lines); ++r) {
      sums.for_row(r, [&](Index e, Sum& sum) {
        if (!target.wants(lines[r] * width + e)) return;
        if (is_scaled_later) sum += error_of_storing(args_, sum.total());
        if (!more.empty()) sum += more[r * width + e];
        target.set(lines[r] * width + e, sum);
      });
    }
  }

  void differentiate(std::span<const Index> rows, std::span<const Index> keys,
                     const std::function<void(Index, std::span<const N>)>& visit = {}) {
    tile_.attend(rows);
    tile_.summarise();
    tile_.differentiate(keys, visit);
  }

  void query_gradients(std::span<const Index> rows) {
    if (!args_.input_grads[port::query].wants_some()) return;
    of_queries_.reset(std::ssize(rows), g_.width);
    tile_.add_to_queries(of_queries_);
    write(args_.input_grads[port::query], of_queries_, rows, g_.width, /*is_scaled_later=*/true,
          tile_.shared_errors());
  }

  /// With all the keys, it gives the queries' gradients too.
  void key_gradients(Index key_head, std::vector<Index> keys) {
    ProductSums of_keys(args_.product_rules), of_values(args_.product_rules);
    of_keys.reset(std::ssize(keys), g_.width);
    of_values.reset(std::ssize(keys), g_.value_width);
    for (Index head = key_head * g_.group; head < (key_head + 1) * g_.group; ++head) {
      for_each_block(head, is_any, [&](std::span<const Index> rows) {
        differentiate(rows, keys);
        if (std::ssize(keys) == g_.keys) query_gradients(rows);
        tile_.add_to_keys(of_keys);
        tile_.add_to_values(of_values);
      });
      if (g_.group == 1 || !args_.stores_intermediates()) continue;
      for (ProductSums* sums : {&of_keys, &of_values}) sums->store_part(args_.arithmetic.dtype);
    }
    for (Index& k : keys) k += key_head * g_.keys;
    write(args_.input_grads[port::key], of_keys, keys, g_.width, /*is_scaled_later=*/true);
    write(args_.input_grads[port::value], of_values, keys, g_.value_width);
  }

  /// Every score may add to any element of the mask, so a slice is a band of those.
  void mask_gradient(std::span<const Index> all_keys) {
    constexpr Index band = 1 << 20;
    const reference::Writer<N>& target = args_.input_grads[port::mask];
    const Index size = element_count(args_.node.shape(port::mask));
    const Index key_stride = g_.in_mask(1) - g_.in_mask(0);
    for (Index first = 0; first < size; first += band) {
      const Index length = std::min(band, size - first);
      if (!args_.turns.take() || !target.wants_any(first, length)) continue;
      reference::Scatter<N> sums{first, std::vector(length, args_.sum())};
      const auto is_wanted = [&](Index row) {
        const Index start = g_.in_mask(row * g_.keys), reach = (g_.keys - 1) * key_stride + 1;
        return start < first + length && start + reach > first && target.wants_any(start, reach);
      };
      const auto add_row = [&](Index row, std::span<const N> gradients) {
        const Index start = g_.in_mask(row * g_.keys);
        for (Index k = 0; k < g_.keys; ++k) sums.add(start + k * key_stride, gradients[k]);
      };
      for (Index head = 0; head < g_.heads(); ++head) {
        for_each_block(head, is_wanted, [&](std::span<const Index> rows) {
          differentiate(rows, all_keys, add_row);
        });
      }
      for (Index i = 0; i < length; ++i) {
        if (target.wants(first + i)) target.set(first + i, sums.sums[i]);
      }
    }
  }

  static bool is_any(Index /*row*/) { return true; }

  reference::NodeArgs<N>& args_;
  const Geometry& g_;
  Tile<N> tile_;
  ProductSums of_queries_;
};

}  // namespace consistency::ops::attention
