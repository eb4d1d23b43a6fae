// Prints a digest of what each form of an instruction gives on fixed inputs. The bundle's script
// runs this on a device and on the simulator, and compares the two.

#include <cstdint>
#include <cstdio>
#include <random>

using Word = unsigned long long;
constexpr int count = 4096;

template <class Form>
__global__ void run_form(Form form, const Word* inputs, Word* results) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  results[i] = form(inputs[i], inputs[(7 * i + 1) % count], inputs[(61 * i + 2) % count]);
}

Word* inputs;
Word* results;

template <class Form>
void print_digest(const char* text, Form form) {
  run_form<<<count / 128, 128>>>(form, inputs, results);
  if (cudaDeviceSynchronize() != cudaSuccess) std::exit(3);
  Word digest = 0;
  for (int i = 0; i < count; ++i) digest = (digest ^ results[i] ^ results[i] >> 32) * 0x100000001b3;
  std::printf("%016llx %s\n", digest, text);
}

// A form reads a, b and c, with h before them for 16 bits and d for 64. It writes h, r, s or d.
// x, y and z are finite numbers in every float type.
#define FORM(text)                                                                                 \
  print_digest(text, [] __device__(Word a, Word b, Word c) {                                       \
    asm volatile(                                                                                  \
        "{ .reg .pred p; .reg .b16 h, ha, hb, hc; .reg .b32 r, s, t, u, a, b, c, x, y, z; .reg "   \
        ".b64 d, da, db, dc;"                                                                      \
        "mov.b64 da, %0; mov.b64 db, %1; mov.b64 dc, %2; mov.b64 {a, r}, da; mov.b64 {b, r}, db; " \
        "mov.b64 {c, r}, dc;"                                                                      \
        "mov.b32 {h, ha}, a; mov.b32 {h, hb}, b; mov.b32 {h, hc}, c;"                              \
        "lop3.b32 x, a, 0x87ff87ff, 0x38003800, 0xea; lop3.b32 y, b, 0x87ff87ff, 0x38003800, "     \
        "0xea;"                                                                                    \
        "lop3.b32 z, c, 0x87ff87ff, 0x38003800, 0xea; mov.b16 h, 0; mov.b32 r, 0; mov.b32 s, 0; "  \
        "mov.b64 d, 0;" text                                                                       \
        "; cvt.u32.u16 t, h; xor.b32 r, r, t; mov.b64 da, {r, s}; xor.b64 %0, da, d; }"            \
        : "+l"(a)                                                                                  \
        : "l"(b), "l"(c));                                                                         \
    return a;                                                                                      \
  });
#define ROUNDED(before, after) \
  FORM(before ".rn" after)     \
  FORM(before ".rz" after) FORM(before ".rm" after) FORM(before ".rp" after)
#define TO_WHOLE(after) \
  FORM("cvt.rni" after) FORM("cvt.rzi" after) FORM("cvt.rmi" after) FORM("cvt.rpi" after)
#define BOTH_SIGNS(before, after) FORM(before ".s" after) FORM(before ".u" after)
#define PRODUCT(form, operands) FORM("mma.sync.aligned." form " " operands)

void draw_inputs() {
  const std::uint32_t special[] = {0,          0x80000000, 1,          0x7f800000,
                                   0xff800000, 0x7fc00000, 0x3f800000, 0x7f7fffff,
                                   0x00800000, 0xffffffff, 31,         32};
  std::mt19937_64 random(0);
  for (int i = 0; i < count; ++i) {
    inputs[i] = random();
    if (i % 4 == 1) inputs[i] = (inputs[i] & 0x80ffffff83fff000) | 0x400000003c000000;
    if (i % 4 == 2) inputs[i] &= 0x3f3f;
    if (i % 8 == 3) inputs[i] = special[i / 8 % 12] * 0x100000001;
  }
}

int main() {
  if (cudaMallocManaged(&inputs, 2 * count * sizeof(Word)) != cudaSuccess) return 3;
  results = inputs + count;
  draw_inputs();

  // clang-format off
  BOTH_SIGNS("mul.hi", "32 r, a, b") BOTH_SIGNS("mul.hi", "64 d, da, db") BOTH_SIGNS("mad.wide", "32 d, a, b, dc")
  BOTH_SIGNS("mul24.hi", "32 r, a, b") BOTH_SIGNS("or.b32 b, b, 2; div", "32 r, a, b") BOTH_SIGNS("or.b32 b, b, 2; rem", "32 r, a, b")
  BOTH_SIGNS("min", "32 r, a, b") BOTH_SIGNS("sad", "32 r, a, b, c") BOTH_SIGNS("shr", "32 r, a, b") BOTH_SIGNS("shr", "64 d, da, b")
  BOTH_SIGNS("bfe", "32 r, a, b, c") BOTH_SIGNS("bfind", "32 r, a") BOTH_SIGNS("dp4a.s32", "32 r, a, b, c")
  FORM("add.sat.s32 r, a, b") FORM("mad.hi.sat.s32 r, a, b, c") FORM("add.cc.u32 r, a, b; addc.u32 s, c, c")
  FORM("sub.cc.u32 r, a, b; subc.u32 s, c, a") FORM("mad.lo.cc.u32 r, a, b, c; madc.hi.u32 s, a, b, c")
  FORM("dp2a.lo.s32.u32 r, a, b, c") FORM("vsub4.s32.s32.s32.sat r, a, b, c") FORM("vset2.u32.u32.lt r, a, b, c")
  FORM("shl.b32 r, a, b") FORM("shf.l.wrap.b32 r, a, b, c") FORM("shf.r.clamp.b32 r, a, b, c") FORM("bfi.b32 r, a, b, c, a")
  FORM("brev.b64 d, da") FORM("clz.b32 r, a") FORM("popc.b64 r, da") FORM("prmt.b32 r, a, b, c") FORM("prmt.b32.b4e r, a, b, c")
  FORM("bmsk.wrap.b32 r, a, b") FORM("szext.clamp.s32 r, a, b") FORM("cvt.pack.sat.u8.s32.b32 r, a, b, c")

  ROUNDED("add", ".f32 r, a, b") ROUNDED("mul", ".ftz.f32 r, a, b") ROUNDED("fma", ".f32 r, a, b, c") ROUNDED("fma", ".sat.f32 r, a, b, c")
  ROUNDED("div", ".f32 r, a, b") ROUNDED("sqrt", ".f32 r, a") ROUNDED("rcp", ".f32 r, a")
  ROUNDED("add", ".f64 d, da, db") ROUNDED("fma", ".f64 d, da, db, dc") ROUNDED("div", ".f64 d, da, db")
  FORM("add.f16x2 r, a, b") FORM("mul.ftz.f16 h, ha, hb") FORM("fma.rn.relu.f16x2 r, a, b, c") FORM("fma.rn.bf16x2 r, a, b, c")
  FORM("min.f32 r, a, b") FORM("max.NaN.f32 r, a, b") FORM("max.f16x2 r, a, b") FORM("min.bf16 h, ha, hb") FORM("abs.f32 r, a") FORM("neg.f16x2 r, a")
  FORM("set.ltu.u32.f32 r, a, b") FORM("set.ge.f16x2.f16x2 r, a, b") FORM("testp.normal.f32 p, a; selp.b32 r, 1, 0, p")

  ROUNDED("cvt", ".f16.f32 h, a") ROUNDED("cvt", ".f32.f64 r, da") ROUNDED("cvt", ".f32.s64 r, da") ROUNDED("cvt", ".f64.u64 d, da")
  ROUNDED("cvt", ".f16.s32 h, a") TO_WHOLE(".s32.f32 r, a") TO_WHOLE(".u64.f32 d, a") TO_WHOLE(".s32.f64 r, da") TO_WHOLE(".f32.f32 r, a")
  FORM("cvt.rn.relu.f16x2.f32 r, a, b") FORM("cvt.rz.bf16x2.f32 r, a, b") FORM("cvt.rna.tf32.f32 r, a") FORM("cvt.f32.f16 r, ha") FORM("cvt.sat.s8.s32 r, a")

  FORM("shfl.sync.up.b32 r, a, b, 0x1800, -1") FORM("shfl.sync.bfly.b32 r|p, a, b, 31, -1") FORM("redux.sync.min.s32 r, a, -1")
  FORM("and.b32 a, a, 3; match.any.sync.b32 r, a, -1") FORM("movmatrix.sync.aligned.m8n8.trans.b16 r, a")
  PRODUCT("m16n8k16.row.col.f32.f16.f16.f32", "{r, s, t, u}, {x, y, z, x}, {y, z}, {x, y, z, z}")
  PRODUCT("m16n8k16.row.col.f16.f16.f16.f16", "{r, s}, {x, y, z, x}, {y, z}, {z, x}")
  PRODUCT("m16n8k16.row.col.f32.bf16.bf16.f32", "{t, u, r, s}, {x, y, z, x}, {y, z}, {r, r, r, r}")
  PRODUCT("m16n8k8.row.col.f32.tf32.tf32.f32", "{r, t, u, s}, {x, y, z, x}, {y, z}, {r, r, r, r}")
  PRODUCT("m16n8k32.row.col.satfinite.s32.s8.u8.s32", "{r, s, t, u}, {a, b, c, a}, {b, c}, {a, b, c, c}")
  PRODUCT("m16n8k64.row.col.s32.s4.s4.s32", "{r, s, t, u}, {a, b, c, a}, {b, c}, {a, b, c, c}")
  // clang-format on
}
