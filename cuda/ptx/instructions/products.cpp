#include <fmt/format.h>

#include "cuda/ptx/instructions/fragments.hpp"
#include "cuda/ptx/instructions/integers.hpp"
#include "cuda/ptx/instructions/reals.hpp"
#include "cuda/ptx/instructions/warps.hpp"
#include "libconsistency/core/dtype.hpp"
#include "libconsistency/core/tensor_core.hpp"

namespace consistency::cuda::ptx {
namespace {

constexpr std::size_t most_elements = 1024;

/// D = A B + C
struct Product {
  Fragment d, a, b, c;
};

/// Reads the three matrices as `Number`s, and gives `dot` a row of A, a column of B and an element
/// of C.
template <class Number, class Decode, class Dot>
void multiply(Warp& warp, const Product& product, const Decode& decode, const Dot& dot) {
  const auto matrix_of = [&](const Fragment& fragment) {
    std::array<Number, most_elements> matrix;
    fragment.read(warp, [&](unsigned, unsigned row, unsigned column, Bits bits) {
      matrix[row * fragment.columns + column] = static_cast<Number>(decode(bits, *fragment.type));
    });
    return matrix;
  };
  const auto a = matrix_of(product.a), b = matrix_of(product.b), c = matrix_of(product.c);
  const std::size_t depth = product.a.columns;
  product.d.write(warp, [&](unsigned, unsigned row, unsigned column) {
    return dot(std::span(a).subspan(row * depth, depth),
               std::span(b).subspan(column * depth, depth), c[row * product.c.columns + column]);
  });
}

double real_of(Bits bits, const Type& type) { return decode_real(bits, type); }

/// Puts each element at `place(row, column)`.
template <class Place>
void read_floats(Warp& warp, const Fragment& fragment, const Place& place) {
  const auto read = [&](const auto& decode) {
    fragment.read(warp, [&](unsigned, unsigned row, unsigned column, Bits bits) {
      *place(row, column) = static_cast<float>(decode(bits));
    });
  };
  switch (fragment.type->kind) {
    case Type::Kind::f32: return read(as_f32);
    case Type::Kind::f16:
      return read([](Bits bits) { return std::bit_cast<F16>(static_cast<std::uint16_t>(bits)); });
    default: return read([&](Bits bits) { return decode_real(bits, *fragment.type); });
  }
}

FloatFormat format_of_type(const Type& type) {
  switch (type.kind) {
    case Type::Kind::f16: return format_of(DType::f16);
    case Type::Kind::bf16: return format_of(DType::bf16);
    case Type::Kind::e4m3: return format_of(DType::e4m3);
    case Type::Kind::e5m2: return format_of(DType::e5m2);
    case Type::Kind::tf32: return tf32_format;
    default: return format_of(DType::f32);
  }
}

/// Turing has no published model, and gets the A100's.
const TensorCore& core_for(const Type& type, const Architecture& architecture) {
  using enum TensorCore::Operands;
  const auto operands = type.bits == 8                  ? fp8
                        : type.bits == 32               ? tf32
                        : type.kind == Type::Kind::bf16 ? bf16
                                                        : f16;
  const bool is_hopper = architecture.number >= 90;
  const std::string_view device = is_hopper ? "H100" : operands == fp8 ? "Ada" : "A100";
  return *std::ranges::find_if(tensor_cores, [&](const TensorCore& core) {
    return core.device == device && core.operands == operands &&
           (core.route == TensorCore::Route::through_f16) == (is_hopper && operands == fp8);
  });
}

Action on_tensor_cores(const Product& product, const Architecture& architecture) {
  const TensorCore::Formats formats{format_of_type(*product.a.type),
                                    format_of_type(*product.b.type),
                                    format_of_type(*product.d.type)};
  return [=, &core = core_for(*product.a.type, architecture)](Warp& warp) {
    if (core.operands == TensorCore::Operands::tf32 && warp.machine().tf32_site.empty())
      warp.machine().tf32_site = warp.line();
    // B and C are held in strips of eight columns.
    const unsigned rows = product.a.rows, depth = product.a.columns;
    std::array<float, most_elements> a;
    std::array<TensorCore::Columns, most_elements / 8> b, c;
    read_floats(warp, product.a, [&](unsigned m, unsigned k) { return &a[m * depth + k]; });
    read_floats(warp, product.b,
                [&](unsigned n, unsigned k) { return &b[n / 8 * depth + k][n % 8]; });
    const auto sum_at = [&](unsigned m, unsigned n) { return &c[n / 8 * rows + m][n % 8]; };
    read_floats(warp, product.c, sum_at);
    for (std::size_t strip = 0; strip < product.b.rows / 8; ++strip) {
      for (std::size_t m = 0; m < rows; ++m)
        core.multiply_add(std::span(a).subspan(m * depth, depth),
                          std::span(b).subspan(strip * depth, depth), c[strip * rows + m], formats);
    }
    const Type& type = *product.d.type;
    product.d.write(warp, [&](unsigned, unsigned m, unsigned n) {
      return type.bits == 32 ? f32_bits(*sum_at(m, n)) : encode_real(*sum_at(m, n), type);
    });
  };
}

Action in_f64(const Product& product) {
  return [=](Warp& warp) {
    multiply<double>(warp, product, real_of, [](auto row, auto column, double sum) {
      for (std::size_t k = 0; k < row.size(); ++k) sum = std::fma(row[k], column[k], sum);
      return std::bit_cast<Bits>(sum);
    });
  };
}

Action in_integers(const Product& product, bool saturates) {
  return [=](Warp& warp) {
    multiply<int>(
        warp, product, [](Bits bits, const Type&) { return bits; },
        [&](auto row, auto column, std::int64_t sum) {
          for (std::size_t k = 0; k < row.size(); ++k) sum += std::int64_t{row[k]} * column[k];
          return saturates ? saturated(sum, 32, true) : static_cast<Bits>(sum);
        });
  };
}

}  // namespace

ProductShape take_product_shape(Instruction& in) {
  static constexpr ProductShape shapes[] = {{16, 8, 4},   {16, 8, 8},  {16, 8, 16}, {16, 8, 32},
                                            {16, 8, 64},  {8, 8, 4},   {8, 8, 16},  {8, 8, 32},
                                            {16, 16, 16}, {16, 16, 8}, {32, 8, 16}, {8, 32, 16}};
  for (const auto& [m, n, k] : shapes) {
    if (in.take(fmt::format("m{}n{}k{}", m, n, k))) return {m, n, k};
  }
  Instruction::lacks();
}

Fragment fragment_of(Fragment::Role role, const Type& type, ProductShape shape,
                     std::vector<Register> registers) {
  Fragment fragment{&type, role, role == Fragment::Role::b ? shape.n : shape.m,
                    role == Fragment::Role::sum ? shape.n : shape.k, std::move(registers)};
  Instruction::require(type.count == 1 && type.bits >= 4 &&
                       (role != Fragment::Role::sum || type.bits >= 16) && fragment.is_whole());
  return fragment;
}

void multiply_matrices(Instruction& in) {
  using enum Fragment::Role;
  const ProductShape shape = take_product_shape(in);
  // A fragment holds its matrix in one way, however that lay in memory.
  for (int factor = 0; factor < 2; ++factor) in.take_any({"row", "col"});
  std::vector<const Type*> named;
  while (in.has_type()) named.push_back(&in.type());
  if (named.size() == 2) named.insert(named.begin() + 1, 2, &f16);
  Instruction::require(named.size() == 4 && named[1]->is_real() == named[0]->is_real());
  const Product product{fragment_of(sum, *named[0], shape, in.results()),
                        fragment_of(a, *named[1], shape, in.sources(1, *named[1])),
                        fragment_of(b, *named[2], shape, in.sources(2, *named[2])),
                        fragment_of(sum, *named[3], shape, in.sources(3, *named[3]))};
  in.take("rn");
  then_as_one(in, !named[0]->is_real()   ? in_integers(product, in.take("satfinite"))
                  : named[0]->bits == 64 ? in_f64(product)
                                         : on_tensor_cores(product, in.linker.architecture()));
}

}  // namespace consistency::cuda::ptx
