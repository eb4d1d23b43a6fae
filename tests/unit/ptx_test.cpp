#include <fmt/format.h>

#include <cstring>
#include <random>

#include "cuda/ptx/engine.hpp"
#include "tests/support/catch.hpp"

// The engine alone, on PTX that is written here. Expected values follow from the PTX manual.
namespace consistency::cuda::ptx {
namespace {

/// A kernel's body has registers to hand, its thread's number in %t, and its own word of the result
/// at [%own].
std::string module_around(const std::string& body, const std::string& top = "") {
  return ".version 8.0\n.target sm_80\n.address_size 64\n" + top + R"(
.visible .entry k(.param .u64 result) {
  .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<16>, %t; .reg .b64 %d<4>, %out, %own;
  .shared .align 16 .b8 tile[1024];
  .loc 1 7 0
  ld.param.u64 %out, [result];
  mad.lo.u32 %t, %ctaid.x, %ntid.x, %tid.x;
  mad.wide.u32 %own, %t, 8, %out;
)" + body +
         "\n}\n.file 1 \"/somewhere/k.cu\"\n";
}

struct Engine {
  Machine machine{architectures.back(),
                  checks::Watcher({[](const KernelFault& fault) { throw KernelFault(fault); },
                                   [](const std::string& reason) { throw CannotTest(reason); }})};

  std::vector<Bits> run(const std::string& body, unsigned threads = 1, unsigned blocks = 1,
                        const std::string& top = "") {
    Image image(module_around(body, top), machine);
    std::vector<Bits> words(std::size_t{threads} * blocks);
    Region& result =
        *machine.memory.allocate({"result", Region::Space::global, 8}, 8 * words.size());
    std::memset(result.start, 0, result.bytes);
    const std::array<void*, 1> arguments{&result.address};
    const Kernel& kernel = *image.kernel("k");
    machine.watcher.streams.enqueue(checks::Streams::legacy, {[] { return "k"; }});
    run_grid({machine, kernel, blocks, threads, 0, pack_parameters(kernel, arguments.data())},
             [] { return "here"; });
    std::memcpy(words.data(), result.start, result.bytes);
    return words;
  }

  std::string fault_of(const std::string& body, unsigned threads, unsigned blocks = 1) {
    try {
      run(body, threads, blocks);
    } catch (const KernelFault& fault) {
      return fault.guard + ": " + fault.what();
    }
    return "none";
  }
};

/// Each body leaves its result in %r0.
void check_words(std::initializer_list<std::pair<const char*, Bits>> cases) {
  Engine engine;
  for (const auto& [body, expected] : cases) {
    INFO(body);
    CHECK(fmt::format("{:#x}",
                      engine.run(std::string(body) + "; st.global.b32 [%own], %r0;").front()) ==
          fmt::format("{:#x}", expected));
  }
}

const std::string own_slot = "mov.u32 %r1, tile; mad.lo.u32 %r1, %tid.x, 4, %r1;";

}  // namespace

TEST_CASE("integer instructions have a device's meaning, where x86 has another") {
  check_words({{"shl.b32 %r0, 1, 33", 0},
               {"shr.s32 %r0, -8, 40", 0xffffffff},
               {"shr.u32 %r0, -8, 32", 0},
               {"div.s32 %r0, 0x80000000, -1", 0x80000000},
               {"rem.s32 %r0, -7, 2", 0xffffffff},
               {"div.u32 %r0, -2, 2", 0x7fffffff},
               {"mul.hi.s32 %r0, -2, 0x40000001", 0xffffffff},
               {"mul.hi.u32 %r0, -1, -1", 0xfffffffe},
               {"mul24.lo.s32 %r0, 0xffffff, 5", 0xfffffffb},
               {"add.sat.s32 %r0, 0x7fffffff, 9", 0x7fffffff},
               {"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0", 6},
               {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0", 4},
               {"mul.hi.u64 %d0, -1, 16; cvt.u32.u64 %r0, %d0", 15},
               {"min.u32 %r0, -1, 3", 3},
               {"min.s32 %r0, -1, 3", 0xffffffff},
               {"max.s16x2 %r0, 0xffff0002, 0x00010001", 0x00010002},
               {"sad.s32 %r0, -3, 4, 10", 17},
               {"dp4a.s32.u32 %r0, 0xff020304, 0xff010101, 1", 0xffffff0b},
               {"dp2a.hi.u32.u32 %r0, 0x00020003, 0x05070000, 0", 31},
               {"vsub4.s32.s32.s32.sat %r0, 0x80017f00, 0x0102ff00, 0", 0x80ff7f00},
               {"cvt.s32.s8 %r0, 0x180", 0xffffff80},
               {"cvt.sat.u8.s32 %r0, -4", 0},
               {"cvt.pack.sat.s8.s32.b32 %r0, 300, -300, 0xabcd", 0xabcd7f80}});
}

TEST_CASE("bit instructions follow the manual") {
  check_words({{"bfe.s32 %r0, 0xf00, 8, 4", 0xffffffff},
               {"bfe.u32 %r0, 0xabcd0000, 24, 16", 0xab},
               {"bfe.s32 %r0, -1, 4, 0", 0},
               {"bfi.b32 %r0, 0xff, 0x1234, 4, 4", 0x12f4},
               {"bfind.s32 %r0, -3", 1},
               {"bfind.shiftamt.u32 %r0, 1", 31},
               {"bfind.u32 %r0, 0", 0xffffffff},
               {"brev.b32 %r0, 6", 0x60000000},
               {"clz.b64 %r0, 1", 63},
               {"popc.b32 %r0, -1", 32},
               {"fns.b32 %r0, 0xaaaaaaaa, 3, -1", 3},
               {"fns.b32 %r0, 0xaaaaaaaa, 2, 1", 3},
               {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0xea", 0xea},
               {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x7180", 0x7711ff80},
               {"prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1", 0x66770011},
               {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3},
               {"shf.r.clamp.b32 %r0, 7, 9, 40", 9},
               {"bmsk.clamp.b32 %r0, 4, 3", 0x70},
               {"mov.b32 {%h0, %h1}, 0x12345678; mov.b32 %r0, {%h1, %h0}", 0x56781234}});
}

TEST_CASE("floats round once, in the mode that is named") {
  check_words({{"add.rp.f32 %r0, 0f3f800000, 0f00000001", 0x3f800001},
               {"add.rz.f32 %r0, 0f3f800000, 0f80000001", 0x3f7fffff},
               {"add.rm.f32 %r0, 0f3f800000, 0fbf800000", 0x80000000},
               {"mul.rz.f32 %r0, 0f7f000000, 0f7f000000", 0x7f7fffff},
               {"div.rp.f32 %r0, 1.0, 3.0", 0x3eaaaaab},
               {"div.rm.f32 %r0, 1.0, 3.0", 0x3eaaaaaa},
               // (1 + 2^-12)² is halfway between two f32s, and only the addend decides.
               {"fma.rn.ftz.f32 %r0, 0f3f800800, 0f3f800800, 0f0d800000", 0x3f801001},
               {"add.rp.f64 %d0, 1.0, 0d0000000000000001; cvt.u32.u64 %r0, %d0", 1},
               {"mul.ftz.f32 %r0, 0f00400000, 4.0", 0},
               {"add.sat.f32 %r0, 0f7fc00000, 1.0", 0},
               {"add.f32 %r0, 0f7f800000, 0fff800000", 0x7fffffff},
               {"max.f32 %r0, 0f7fc00000, 2.0", 0x40000000},
               {"max.NaN.f32 %r0, 0f7fc00000, 2.0", 0x7fffffff},
               {"min.f32 %r0, 0f00000000, 0f80000000", 0x80000000},
               {"fma.rn.relu.f16x2 %r0, 0x3c004000, 0xc0004000, 0", 0x00004400},
               {"setp.ne.f32 %p0, 0f7fc00000, 1.0; setp.neu.f32 %p1, 0f7fc00000, 1.0; selp.b32 "
                "%r1, 2, 0, %p0; selp.b32 %r2, 1, 0, %p1; or.b32 %r0, %r1, %r2",
                1},
               {"set.lt.u32.f16x2 %r0, 0x3c004000, 0x40003c00", 0xffff0000}});
}

TEST_CASE("conversions saturate, pack and round as a device's do") {
  check_words({{"cvt.rzi.s32.f32 %r0, 3e9", 0x7fffffff},
               {"cvt.rzi.u32.f32 %r0, -5.0", 0},
               {"cvt.rzi.s32.f32 %r0, 0f7fc00000", 0},
               {"cvt.rni.s32.f32 %r0, 2.5", 2},
               {"cvt.rmi.f32.f32 %r0, -0.5", 0xbf800000},
               {"cvt.rz.f32.u64 %r0, -1", 0x5f7fffff},
               {"cvt.rn.f32.u64 %r0, 0x8000008000000001", 0x5f000001},
               {"cvt.rn.f16x2.f32 %r0, 1.0, 1e9", 0x3c007c00},
               {"cvt.rz.bf16x2.f32 %r0, 0f3f80ffff, 0f7f7fffff", 0x3f807f7f},
               {"cvt.rna.tf32.f32 %r0, 0f3f801000", 0x3f802000},
               {"cvt.rn.satfinite.e4m3x2.f32 %h0, 1e9, -1.0; cvt.u32.u16 %r0, %h0", 0x7eb8},
               {"cvt.rn.f16x2.e5m2x2 %r0, 0x3cc0", 0x3c00c000}});
}

TEST_CASE_METHOD(Engine, "approximate instructions err, but within their documented limits") {
  struct Limit {
    const char* name;
    double (*exact)(double);
    double relative, absolute;
  };
  for (const auto& [name, exact, relative, absolute] :
       {Limit{"ex2", std::exp2, 0x1p-22, 0},
        {"lg2", std::log2, 0x1p-22, 0x1p-22},
        {"sin", std::sin, 0, 0x1p-21},
        {"cos", std::cos, 0, 0x1p-21},
        {"tanh", std::tanh, 0x1p-11, 0},
        {"sqrt", std::sqrt, 0x1p-23, 0},
        {"rcp", [](double x) { return 1 / x; }, 0x1p-23, 0}}) {
    INFO(name);
    machine.took_fast_math = false;
    const std::vector<Bits> results =
        run(fmt::format("add.u32 %r0, %t, 1; cvt.rn.f32.u32 %r0, %r0; mul.f32 %r0, %r0, "
                        "0.0029296875; {}.approx.f32 %r0, %r0; st.b32 [%own], %r0;",
                        name),
            1024);
    int inexact = 0;
    for (int i = 0; i < 1024; ++i) {
      const double truth = exact((i + 1) * 0.0029296875);
      const auto got = std::bit_cast<float>(static_cast<std::uint32_t>(results[i]));
      REQUIRE(std::abs(got - truth) <= std::max(relative * std::abs(truth), absolute));
      inexact += got != static_cast<float>(truth) ? 1 : 0;
    }
    CHECK(inexact > 100);
    CHECK(machine.took_fast_math == (absolute > 0 || relative > 0x1p-20));
  }
}

TEST_CASE_METHOD(Engine,
                 "lanes that part come back together, and shuffle from different branches") {
  const std::vector<Bits> masks = run(R"(and.b32 %r1, %t, 3;
    again: setp.ne.u32 %p0, %r1, 0; sub.u32 %r1, %r1, 1; @%p0 bra again;
    activemask.b32 %r0; st.b32 [%own], %r0;)",
                                      32);
  CHECK(std::ranges::count(masks, 0xffffffff) == 32);

  const std::vector<Bits> swapped = run(R"(setp.lt.u32 %p0, %t, 16; @%p0 bra low;
    add.u32 %r1, %t, 100; shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; bra done;
    low: shfl.sync.bfly.b32 %r0, %t, 16, 31, -1;
    done: st.b32 [%own], %r0;)",
                                        32);
  CHECK(swapped[3] == 119);
  CHECK(swapped[19] == 3);

  const auto of_lane = [&](const std::string& body, unsigned lane) {
    return run(body + "; st.b32 [%own], %r0;", 32)[lane];
  };
  CHECK(of_lane("shfl.sync.up.b32 %r0|%p0, %t, 3, 0x1800, -1", 9) == 9);
  CHECK(of_lane("shfl.sync.down.b32 %r0, %t, 3, 0x181f, -1", 12) == 15);
  CHECK(of_lane("shfl.sync.idx.b32 %r0, %t, 10, 0x181f, -1", 20) == 18);
  CHECK(of_lane("setp.lt.u32 %p0, %t, 5; vote.sync.ballot.b32 %r0, !%p0, -1", 0) == 0xffffffe0);
  CHECK(of_lane("shr.u32 %r1, %t, 2; match.any.sync.b32 %r0, %r1, -1", 5) == 0xf0);
  CHECK(of_lane("sub.s32 %r1, %t, 4; redux.sync.min.s32 %r0, %r1, -1", 9) == 0xfffffffc);
}

TEST_CASE_METHOD(Engine, "calls recurse, with each lane at a depth of its own") {
  const std::string triangle = R"(.func (.param .b32 sum) triangle(.param .b32 n) {
    .reg .b32 %n, %s; .reg .pred %z;
    ld.param.b32 %n, [n]; setp.eq.u32 %z, %n, 0; mov.b32 %s, 0; @%z bra end;
    { .param .b32 a; .param .b32 r; sub.u32 %s, %n, 1; st.param.b32 [a], %s; call (r), triangle, (a); ld.param.b32 %s, [r]; }
    end: add.u32 %s, %s, %n; st.param.b32 [sum], %s; ret; }
    .global .u64 table[1] = {triangle};)";
  const std::vector<Bits> sums =
      run(R"(.param .b32 a; .param .b32 r; st.param.b32 [a], %t; ld.global.u64 %d0, [table];
    shape: .callprototype (.param .b32 _) _ (.param .b32 _);
    call (r), %d0, (a), shape; ld.param.b32 %r0, [r]; st.b32 [%own], %r0;)",
          32, 1, triangle);
  for (Bits n = 0; n < 32; ++n) CHECK(sums[n] == n * (n + 1) / 2);
}

TEST_CASE_METHOD(Engine, "a thread may spin until another lane, warp or block lets it go on") {
  // Each waits for the one before it.
  const std::string chain = R"(setp.eq.u32 %p0, %t, 0; mov.u32 %r0, 0; @%p0 bra go;
    wait: ld.acquire.gpu.u32 %r0, [%own+-8]; setp.eq.u32 %p0, %r0, 0; @%p0 bra wait;
    go: add.u32 %r0, %r0, 1; st.release.gpu.u32 [%own], %r0;)";
  for (const std::uint64_t seed : {0, 1, 2}) {
    sim::seed_schedule(seed);
    CHECK(run(chain, 64, 6).back() == 384);
  }
  CHECK(run(chain, 1, 400).back() == 400);
  CHECK_THAT(
      fault_of("wait: ld.volatile.u32 %r0, [%own]; setp.eq.u32 %p0, %r0, 0; @%p0 bra wait;", 1),
      Catch::StartsWith("hung: ") && Catch::Contains("k.cu:7"));
}

TEST_CASE("barriers order just the warps that take part") {
  // Warp 0 writes and then signals, and warp 1 waits and then reads.
  const auto handing_over = [](const std::string& start, const std::string& signal,
                               const std::string& wait) {
    return own_slot + start +
           "shr.u32 %r2, %t, 5; setp.eq.u32 %p0, %r2, 1; @%p0 bra reader; setp.ne.u32 %p0, %r2, 0; "
           "@%p0 ret;" +
           "st.shared.u32 [%r1], %t;" + signal + "ret; reader:" + wait +
           "ld.shared.u32 %r0, [%r1+-128]; st.b32 [%own], %r0;";
  };
  CHECK(Engine().run(handing_over("", "bar.sync 0;", "bar.sync 0;"), 96)[40] == 8);
  CHECK(Engine().run(handing_over("", "bar.arrive 3, 64;", "bar.sync 3, 64;"), 96)[40] == 8);
  CHECK_THAT(
      Engine().fault_of(
          handing_over("", "bar.arrive 3, 64; st.shared.u32 [%r1], 99;", "bar.sync 3, 64;"), 96),
      Catch::StartsWith("missing_barrier"));
  CHECK_THAT(Engine().fault_of(handing_over("", "bar.sync 2, 64;", "bar.sync 3, 64;"), 96),
             Catch::StartsWith("divergent_barrier") && Catch::Contains("waits at barrier 3"));

  const std::string made =
      "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [tile+512], 32; bar.sync 0;";
  const std::string arrive = "mbarrier.arrive.shared.b64 %d0, [tile+512];";
  CHECK(Engine().run(
            handing_over(
                made, arrive,
                "spin: mbarrier.try_wait.parity.shared.b64 %p0, [tile+512], 0; @!%p0 bra spin;"),
            96)[40] == 8);
  CHECK_THAT(Engine().fault_of(handing_over(made, arrive, ""), 96),
             Catch::StartsWith("missing_barrier"));

  CHECK_THAT(Engine().fault_of(
                 "setp.lt.u32 %p0, %t, 9; @%p0 bra other; bar.sync 0; ret; other: bar.sync 0;", 32),
             Catch::StartsWith("divergent_barrier"));
  CHECK(Engine().run("setp.lt.u32 %p0, %t, 41; bar.red.popc.u32 %r0, 0, %p0; st.b32 [%own], %r0;",
                     70)[69] == 41);
}

TEST_CASE("a cp.async may be read only after its own wait") {
  const auto copying = [](const std::string& wait) {
    return own_slot +
           "st.b32 [%own], %t; cp.async.ca.shared.global [%r1], [%own], 4; cp.async.commit_group;" +
           "cp.async.ca.shared.global [%r1+512], [%own], 4, 0; cp.async.commit_group;" + wait +
           "xor.b32 %r1, %r1, 4; ld.shared.u32 %r0, [%r1]; st.b32 [%own+4], %r0;";
  };
  CHECK(Engine().run(copying("cp.async.wait_group 1; bar.sync 0;"), 32)[6] >> 32 == 7);
  CHECK_THAT(Engine().fault_of(copying("cp.async.wait_group 2; bar.sync 0;"), 32),
             Catch::StartsWith("pending_copy"));
  CHECK_THAT(Engine().fault_of(copying("bar.sync 0; cp.async.wait_all;"), 32),
             Catch::StartsWith("missing_barrier"));
}

TEST_CASE_METHOD(Engine, "an order that rests on a shuffle alone is noted") {
  const auto passing = [](const std::string& between) {
    return own_slot + "st.shared.u32 [%r1], %t;" + between +
           "xor.b32 %r1, %r1, 4; ld.shared.u32 %r0, [%r1];";
  };
  run(passing("bar.warp.sync -1;"), 32);
  CHECK(machine.watcher.notes.empty());
  run(passing("shfl.sync.idx.b32 %r2, %t, 0, 31, -1;"), 32);
  CHECK(machine.watcher.notes.size() == 1);
  CHECK_THAT(fault_of(passing(""), 32), Catch::StartsWith("missing_barrier"));
}

TEST_CASE("a write races with readers, however many blocks there were of those") {
  const std::string body =
      "ld.global.u32 %r0, [%out]; setp.eq.u32 %p0, %t, 100; @%p0 st.global.u32 [%out], 5;";
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    sim::seed_schedule(seed);
    CHECK(Engine().fault_of(body, 1, 200) != "none");
  }
}

TEST_CASE_METHOD(Engine, "one address of local memory is each lane's own") {
  const std::vector<Bits> words = run(
      ".local .b32 own; st.local.u32 [own], %t; ld.local.u32 %r0, [own]; st.b32 [%own], %r0;", 32);
  for (Bits lane = 0; lane < 32; ++lane) CHECK(words[lane] == lane);
}

TEST_CASE("every space has its bounds") {
  CHECK_THAT(Engine().fault_of("ld.shared.u32 %r0, [tile+1024];", 1),
             Catch::Contains("reads tile[256] at k.cu:7, but tile has 256 elements"));
  CHECK_THAT(Engine().fault_of("cvta.shared.u64 %d0, tile; st.u32 [%d0+-4], 0;", 1),
             Catch::Contains("writes tile[-1]"));
  CHECK_THAT(Engine().fault_of(".local .b32 own[4]; st.local.u32 [own+4096], 0;", 1),
             Catch::Contains("outside its own arrays"));
  CHECK_THAT(Engine().fault_of("ld.global.u32 %r0, [16];", 1), Catch::Contains("a null pointer"));
  CHECK_THAT(Engine().fault_of("ld.global.v2.u32 {%r0, %r1}, [%own+4];", 2),
             Catch::StartsWith("misaligned"));
}

TEST_CASE_METHOD(Engine, "an instruction that the engine lacks is named, if it is reached") {
  const std::string texture = "tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%r4}];";
  CHECK(run("ret;" + texture).size() == 1);
  CHECK_THROWS_WITH(Engine().run(texture),
                    Catch::Contains("the instruction tex.1d.v4.f32.s32, in k at k.cu:7"));
  CHECK_THROWS_WITH(Engine().run("add.unheard_of.s32 %r0, 1, 2;"),
                    Catch::Contains("add.unheard_of.s32"));
  CHECK_THROWS_WITH(Engine().run("mov.u32 %r0, %cluster_ctarank;"),
                    Catch::Contains("with %cluster_ctarank"));
}

TEST_CASE_METHOD(Engine, "damaged PTX is refused with its line, or links") {
  CHECK_THROWS_WITH(parse_module(".version 8.0\n\n.entry k( {"),
                    Catch::Contains("line 3 of the PTX"));
  CHECK_THROWS_WITH(run(".reg .b32 %many<1000000>;"), Catch::Contains("registers"));
  CHECK_THROWS_WITH(run(std::string(100, '{') + std::string(100, '}')),
                    Catch::Contains("nested too deeply"));

  const std::string whole = module_around(
      "{ .param .b32 a; again: @!%p0 bra again; call f, (a); } "
      "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r1}, [tile+16];"
      "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r0, %r1}, {%r2, %r3}, {%r4}, {%r0, %r1}; "
      "setp.lt.and.f32 %p0|%p1, -1.5e3, 0f3f800000, !%p2;",
      ".global .align 8 .u64 v[2] = {generic(v)+4, f}; .func f(.param .b32 x) { ret; }");
  std::mt19937 random(0);
  int linked = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text = whole;
    const std::string piece = whole.substr(random() % whole.size(), random() % 6);
    text.replace(random() % whole.size(), random() % 6, piece);
    try {
      linked += Image(text, machine).kernel("k") != nullptr ? 1 : 0;
    } catch (const BadInput& error) {
      REQUIRE_THAT(error.what(), Catch::Contains("of the PTX") || Catch::Contains(" over "));
    }
  }
  CHECK(linked > 1000);
}

}  // namespace consistency::cuda::ptx
