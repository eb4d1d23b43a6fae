#include "cuda/ptx/instructions/fragments.hpp"
#include "cuda/ptx/instructions/memory.hpp"
#include "cuda/ptx/instructions/warps.hpp"

// Moves between memory and the fragments of a product.
namespace consistency::cuda::ptx {
namespace {

/// 8 by 8 elements of 16 bits. Each lane's register has two neighbours of a row.
using Tile = std::array<std::uint16_t, 64>;

Tile transposed(const Tile& tile) {
  Tile turned;
  for (unsigned i = 0; i < 64; ++i) turned[i] = tile[i % 8 * 8 + i / 8];
  return turned;
}

Tile tile_in(const Values& values) {
  Tile tile;
  for (unsigned i = 0; i < 64; ++i)
    tile[i] = static_cast<std::uint16_t>(values[i / 2] >> i % 2 * 16);
  return tile;
}

void put_tile(Values& values, const Tile& tile) {
  for (std::size_t lane = 0; lane < warp_size; ++lane)
    values[lane] = Bits{tile[2 * lane + 1]} << 16 | tile[2 * lane];
}

void move_tile(Warp& warp, Values& held, unsigned first_lane, const Values& rows,
               const Touch& touch, bool turns) {
  const bool is_store = touch.kind == Access::Kind::write;
  const auto turned = [&](const Tile& tile) { return turns ? transposed(tile) : tile; };
  Tile tile = is_store ? turned(tile_in(held)) : Tile();
  for (unsigned row = 0; row < 8; ++row) {
    void* const in_memory = warp.touch(first_lane + row, rows[first_lane + row], touch);
    void* const in_tile = &tile[std::size_t{8} * row];
    std::memcpy(is_store ? in_memory : in_tile, is_store ? in_tile : in_memory, 16);
  }
  if (!is_store) put_tile(held, turned(tile));
}

/// ldmatrix and stmatrix. Each row's address comes from a lane of its own.
void move_tiles(Instruction& in) {
  const bool is_store = in.opcode() == "stmatrix", turns = in.take("trans");
  const std::string_view count = in.take_any({"x1", "x2", "x4"});
  const std::vector<Register> tiles = is_store ? in.sources(1, b32) : in.results();
  Instruction::require(in.take("m8n8") && in.take("b16") && !count.empty() &&
                       std::ssize(tiles) == count[1] - '0');
  const Touch touch{16, is_store ? Access::Kind::write : plain_read(in), 2};
  then_as_one(in, [=, address = in.address(is_store ? 0 : 1, in.space())](Warp& warp) {
    Values rows;
    for (unsigned lane = 0; lane < warp_size; ++lane) rows[lane] = address.of(warp, lane);
    for (unsigned t = 0; t < tiles.size(); ++t)
      move_tile(warp, warp[tiles[t]], 8 * t, rows, touch, turns);
  });
}

void transpose_tile(Instruction& in) {
  Instruction::require(in.take("m8n8") && in.take("trans") && in.take("b16"));
  then_as_one(in, [to = in.result(), from = in.source(1, b32).place](Warp& warp) {
    put_tile(warp[to], transposed(tile_in(warp[from])));
  });
}

/// wmma.load and wmma.store
void move_fragment(Instruction& in, bool is_store) {
  const std::string_view name = in.take_any({"a", "b", "c", "d"});
  const auto role = name == "a"   ? Fragment::Role::a
                    : name == "b" ? Fragment::Role::b
                                  : Fragment::Role::sum;
  const bool is_row_major = (in.take_any({"row", "col"}) == "row") != (role == Fragment::Role::b);
  const Type& type = in.type();
  Instruction::require(type.bits >= 8);
  const Fragment fragment = fragment_of(role, type, take_product_shape(in),
                                        is_store ? in.sources(1, type) : in.results());
  const Source stride = in.source(
      in.operand_count() > 2 ? in.operand(2)
                             : Operand{.value = is_row_major ? fragment.columns : fragment.rows},
      b32);
  const unsigned size = type.bytes();
  const Access::Kind kind = is_store ? Access::Kind::write : plain_read(in);
  then_as_one(in, [=, address = in.address(is_store ? 0 : 1, in.space())](Warp& warp) {
    const Bits start = address.of(warp, 0), step = stride.in(warp)[0] * size;
    const auto at = [&](unsigned lane, unsigned row, unsigned column) {
      const auto [outer, inner] = is_row_major ? std::pair(row, column) : std::pair(column, row);
      // Each row must start at a multiple of 16 bytes.
      return warp.touch(lane, start + outer * step + Bits{inner} * size,
                        {size, kind, size, false, inner == 0 ? 16 : size});
    };
    if (is_store) {
      fragment.read(warp, [&](unsigned lane, unsigned row, unsigned column, Bits bits) {
        store_bits(at(lane, row, column), bits, size);
      });
    } else {
      fragment.write(warp, [&](unsigned lane, unsigned row, unsigned column) {
        return load_bits(at(lane, row, column), size);
      });
    }
    warp.watcher().leave_thread();
    warp.watcher().pass_shuffle(warp.index);
  });
}

void warp_matrix(Instruction& in) {
  const std::string_view what = in.take_any({"load", "store", "mma"});
  Instruction::require(!what.empty());
  what == "mma" ? multiply_matrices(in) : move_fragment(in, what == "store");
}

}  // namespace

Decoders matrix_instructions() {
  return {{"ldmatrix", move_tiles},
          {"stmatrix", move_tiles},
          {"movmatrix", transpose_tile},
          {"mma", multiply_matrices},
          {"wmma", warp_matrix}};
}

}  // namespace consistency::cuda::ptx
