#pragma once

#include "cuda/ptx/instruction.hpp"

namespace consistency::cuda::ptx {

/// How a warp's registers hold one matrix of a product, in tiles of eight rows. Four lanes share a
/// row of a tile. Both factors have the summed axis as their columns, so B is held transposed.
struct Fragment {
  enum class Role { a, b, sum };

  const Type* type;
  Role role;
  unsigned rows, columns;
  std::vector<Register> registers;

  unsigned per_register() const { return std::max(32 / type->bits, 1U); }
  /// A lane's elements that lie side by side.
  unsigned run() const { return role == Role::sum ? 2 : per_register(); }
  unsigned per_lane() const { return rows * columns / warp_size; }
  bool is_whole() const {
    return rows % 8 == 0 && columns % (4 * run()) == 0 &&
           registers.size() * per_register() >= per_lane();
  }

  /// The row and the column of a lane's element.
  std::pair<unsigned, unsigned> place(unsigned lane, unsigned element) const {
    const unsigned tile = element / run(), down = rows / 8, across = columns / (4 * run());
    const unsigned tile_row = role == Role::b ? tile / across : tile % down;
    const unsigned tile_column = role == Role::b ? tile % across : tile / down;
    return {8 * tile_row + lane / 4, (4 * tile_column + lane % 4) * run() + element % run()};
  }

  /// Calls `visit(lane, row, column, bits)` for each element.
  template <class Visit>
  void read(Warp& warp, const Visit& visit) const {
    for (unsigned element = 0; element < per_lane(); ++element) {
      const Values& values = warp[registers[element / per_register()]];
      const auto [top, left] = place(0, element);
      for (unsigned lane = 0, part = element % per_register(), width = run(); lane < warp_size;
           ++lane)
        visit(lane, top + lane / 4, left + lane % 4 * width, type->element(values[lane], part));
    }
  }

  /// Sets each element to `value(lane, row, column)`. wmma's registers beyond those repeat them.
  template <class Value>
  void write(Warp& warp, const Value& value) const {
    const unsigned used = per_lane() / per_register();
    for (unsigned r = 0; r < used; ++r) {
      Values packed{};
      for (unsigned part = 0; part < per_register(); ++part) {
        const auto [top, left] = place(0, r * per_register() + part);
        for (unsigned lane = 0, width = run(); lane < warp_size; ++lane)
          packed[lane] |=
              (value(lane, top + lane / 4, left + lane % 4 * width) & low_bits(type->bits))
              << part * type->bits;
      }
      for (std::size_t twin = r; twin < registers.size(); twin += used)
        warp[registers[twin]] = packed;
    }
  }
};

struct ProductShape {
  unsigned m, n, k;
};

/// From a modifier such as .m16n8k16.
ProductShape take_product_shape(Instruction& in);
Fragment fragment_of(Fragment::Role role, const Type& type, ProductShape shape,
                     std::vector<Register> registers);

/// mma and wmma.mma
void multiply_matrices(Instruction& in);

}  // namespace consistency::cuda::ptx
