#include <nlohmann/json.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/source.hpp"

// The user's own .cu and .cpp files.
namespace consistency::test {
namespace {

using nlohmann::json;

const std::string copying = "for (int i = 0; i < n; ++i) y[i] = x[i]";

}  // namespace

TEST_CASE_METHOD(Source, "a finding names the kernel, the line, the threads and the element") {
  require_report(run_kernel("y[i] = x[i]; if (i == 70) y[53] = 2;"), 1, "in k, thread ");
  const Finished done = shell("consistency-check spec.json --seed 0 --format json");
  const json failure = json::parse(done.out)["failures"][0];
  CHECK(failure["location"] == json{1, 3});
  CHECK_THAT(failure["explanation"].get<std::string>(),
             Catch::Contains("thread 70 of block 0") && Catch::Contains("thread 53 of block 0") &&
                 Catch::Contains("output(1, 3) at k.cu:1"));
  require_report(run_kernel("y[i] = x[i + 100000 * (i == 7)];"), 1,
                 "thread 7 of block 0 reads data[100007] at k.cu:1, but data has 100 elements");
}

TEST_CASE_METHOD(Source, "a launch that a device would refuse is a defect") {
  require_report(run_kernel("", "1, 2048"), 1, "(invalid_launch)");
  require_report(run_kernel("", "0, n"), 1, "launched at k.cu:3");
  require_report(run_kernel("", "1, n, 50000"), 1, "50000 bytes of shared memory");
  require_report(run_kernel("volatile __shared__ float big[20000]; big[i] = x[i]; y[i] = big[i];"),
                 1, "80000 bytes");
  require_report(run(copying + ";", R"(, "device": "cuda-sim")"), 1,
                 " data(0, 0) at k.cu:3, but that is in the device's memory");
  require_report(
      run("k<<<1, n>>>();", R"(, "device": "cuda-sim")",
          "#include <cassert>\n__global__ void k() { const int i = threadIdx.x; assert(i < 99); }"),
      1, "the assertion i < 99 failed at k.cu:2");
}

TEST_CASE_METHOD(Source,
                 "a raised limit on shared memory is for one kernel, and one architecture") {
  const auto launching = [&](const std::string& kernel, const std::string& arch) {
    return run("cudaFuncSetAttribute(k<0>, cudaFuncAttributeMaxDynamicSharedMemorySize, 200000);" +
                   kernel + "<<<1, n, 200000>>>(y, x);",
               R"(, "device": "cuda-sim", "arch": ")" + arch + "\"",
               "template <int> __global__ void k(float* y, const float* x) { y[threadIdx.x] = "
               "x[threadIdx.x]; }");
  };
  require_report(launching("k<0>", "sm_90"), 0, "PASS");
  require_report(launching("k<1>", "sm_90"), 1, "may have 49152");
  if (!runs_ptx()) require_report(launching("k<0>", "sm_80"), 1, "up to 166912");
}

TEST_CASE_METHOD(Source, "neither side may touch the other's memory") {
  const std::string keys = R"(, "device": "cuda-sim")";
  const std::string kernel =
      "__global__ void k(float* y, const float* x, const int* shift) { y[threadIdx.x] = "
      "x[threadIdx.x + *shift]; }";
  CHECK_THAT(run("int shift = 0; k<<<1, n>>>(y, x, &shift);", keys, kernel).out,
             Catch::Contains("at k.cu:1, but that points to the host's memory"));
  CHECK_THAT(run("y[0] = 1;", keys).out, Catch::Contains("but that is in the device's memory"));
  CHECK(run("int* shift; cudaMallocHost(&shift, 4); *shift = 0; k<<<1, n>>>(y, x, shift);", keys,
            kernel)
            .exit_code == 0);
}

TEST_CASE_METHOD(Source, "a maximum over lanes that have exited is wrong") {
  // With all 32 lanes running, it copies.
  const std::string copy =
      "for (int j = 0; j < 100; ++j) { const float most = fmaxf(x[j], __shfl_xor_sync(~0u, x[j], "
      "16)); if (i < 16) y[j] = most; __syncwarp(); }";
  CHECK(run_kernel(copy, "1, 32").exit_code == 0);
  CHECK(run_kernel(copy, "1, 16").exit_code == 1);
}

TEST_CASE_METHOD(Source, "the less common forms of CUDA compile") {
  const Finished done = run(
      "struct { decltype(&k<int>) kernel = k<int>; } table, *same = &table; k<<<1, n>>>(y, x, 0);"
      "table.kernel<<<1, n>>>(y, x, 0); same->kernel<<<1, n>>>(y, x, 0); add<<<1, n>>>(y, 0, 0);",
      R"(, "device": "cuda-sim")", R"(
#include <cooperative_groups.h>
#include <cuda_fp16.h>
__global__ void add(float* y, const float* bias, int at) { if (bias) y[threadIdx.x] += bias[at]; }
template <class T> __global__ void k(float* y, const float* x, T zero) {
  const cooperative_groups::thread_group block = cooperative_groups::this_thread_block();
  __shared__ half shared[100];
  volatile half* const flags = shared;
  const int i = block.thread_rank();
  half flag = __uint2half_rn(zero);
  flags[i] = ++flag;
  block.sync();
  const half other = flags[99 - i];
  y[i] = x[i] * __half2float(__hfma_relu(other, other, __hmin_nan(other, zero)));
})");
  INFO(done.out << done.err);
  CHECK(done.exit_code == 0);
}

TEST_CASE_METHOD(Source, "a 24-bit product drops the top bits of its factors") {
  require_report(run_kernel("y[i] = x[__mul24(i + (1 << 24), -1) * -1] * __umul24(0x1000001, 1);"),
                 0, "PASS");
}

TEST_CASE_METHOD(Source, "a flag that flushes subnormals may be written as two words") {
  write("k.cu",
        "__global__ void k(float* y, const float* x) {\n"
        "  y[threadIdx.x] = x[threadIdx.x] < 1e-38f ? 0 : x[threadIdx.x];\n}\n"
        "void f(float* y, const float* x) { k<<<1, 2>>>(y, x); }");
  const auto run_with = [&](const std::string& flags) {
    write("spec.json", R"({"op": "relu", "inputs": {"data": {"values": [1e-40, 1]}}, "contexts": [
        {"backend": "source", "dtype": "f32", "device": "cuda-sim", "file": "k.cu", "call": "f",
         "args": ["output", "data"], "flags": )" +
                           flags + "}]}");
    return shell("consistency-check spec.json --seed 0");
  };
  require_report(run_with(R"(["--ftz", "false"])"), 1, "flushed to zero");
  CHECK(run_with(R"(["--ftz", "true"])").exit_code == 0);
}

TEST_CASE_METHOD(Source, "a launch may follow a keyword, by its global name") {
  require_report(run("if (n == 0) return; else ::k<<<1, n>>>(y, x);", R"(, "device": "cuda-sim")",
                     copy_kernel),
                 0, "PASS");
}

TEST_CASE_METHOD(Source, "indices may be taken as int, in any layout, and given as int") {
  write("k.cpp", R"(
void pick(float* y, const float* table, const int* at, int n, int stride) {
  for (int i = 0; i < n; ++i) y[i] = table[at[i * stride]];
}
void largest(int* at, const float* x, int n) {
  *at = 0;
  for (int i = 0; i < n; ++i) *at = x[i] > x[*at] ? i : *at;
})");
  write("pick.json", R"({"op": "embedding", "grad_req": "null",
    "inputs": {"weight": [9, 1], "indices": {"shape": [40], "layout": "strided"}},
    "contexts": [{"backend": "source", "dtype": "f32", "file": "k.cpp", "call": "pick",
      "args": ["output", "weight", "indices", "indices.size", "indices.stride[0]"]}]})");
  write("largest.json", R"({"op": "argmax", "inputs": {"data": [40]},
    "contexts": [{"backend": "source", "dtype": "f32", "file": "k.cpp", "call": "largest",
      "args": ["output", "data", "data.size"]}]})");
  require_report(shell("consistency-check pick.json largest.json --seeds 0..4"), 0, "PASS");
}

TEST_CASE_METHOD(Source, "what the simulator cannot run is named, with exit 3") {
  const std::string simulated = R"(, "device": "cuda-sim")";
  require_report(run("", "", "#include <torch/extension.h>"), 3, R"(a "python" context)");
  require_report(run("y[0] = misspelt;", simulated), 3, runs_ptx() ? "k.cu(3)" : "k.cu:3:");
  if (runs_ptx()) {
    require_report(run_kernel("y[i] = tex1Dfetch<float>(0, i);"), 3,
                   "the instruction tex.1d.v4.f32.s32, in k at k.cu:1");
    require_report(run("cudaGraph_t graph; cudaGraphCreate(&graph, 0);", simulated), 3,
                   "cudaGraphCreate, at k.cu:3");
    return;
  }
  require_report(run_kernel("y[i] = static_cast<int>(x[i] * 1e30F);"), 3, "overflows an integer");
  require_report(run_kernel(R"(asm volatile("ex2.approx.f32 %0, %1;" : "=f"(y[i]) : "f"(x[i]));)"),
                 3, "inline PTX, at k.cu:1");
  require_report(run("nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> c;",
                     simulated, "#include <mma.h>"),
                 3, "tensor cores");
  require_report(run("cublasSgemm(y, x);", simulated, "#include <cublas_v2.h>"), 3, "cublasSgemm");
}

TEST_CASE_METHOD(Source, "a C++ kernel that crashes, exits, throws or hangs is a defect") {
  const auto on_cpu = [&](const std::string& body, const std::string& keys = "") {
    return run(body, keys, "#include <cstdio>\n#include <cstdlib>\n#include <stdexcept>", "k.cpp");
  };
  require_report(on_cpu(copying + ";"), 0, "lacks data.grad: not compared");
  require_report(on_cpu("std::abort();"), 1, "crashed: Aborted");
  require_report(on_cpu("std::exit(0);"), 1, "exited with status 0");
  require_report(on_cpu(R"(throw std::runtime_error("no luck");)"), 1, "no luck");
  require_report(on_cpu("for (;;) std::fflush(stdout);", R"(, "timeout": 0.2)"), 1, "hung");
  require_report(on_cpu(copying + "; y[n] = 0;"), 1, "wrote 1 element outside output");
  require_report(on_cpu(copying + "; const_cast<float*>(x)[3] = 0;"), 1, "modified its input data");
  CHECK(on_cpu(copying + "; const_cast<float*>(x)[3] = 0;", R"(, "may_overwrite": ["data"])")
            .exit_code == 0);
  CHECK_THAT(on_cpu(copying + R"(; std::puts("chatter");)").out,
             Catch::Contains("PASS") && !Catch::Contains("chatter"));
}

TEST_CASE_METHOD(Source, "a modified f64 input is shown with the digits that changed") {
  write("k.cpp", "void f(double* y, double* x) { *y = *x; *x += 0x1p-40; }");
  write("spec.json", R"({"op": "relu", "inputs": {"data": {"values": [1]}}, "contexts": [
      {"backend": "source", "dtype": "f64", "file": "k.cpp", "call": "f", "args": ["output", "data"]}]})");
  require_report(shell("consistency-check spec.json --seed 0"), 1, "is now 1.0000000000009");
}

TEST_CASE_METHOD(Source, "a function that takes another type than the context's is refused") {
  run("");
  require_report(shell("sed -i s/f32/f16/ spec.json && consistency-check spec.json --seed 0"), 3,
                 "does not compile");
}

TEST_CASE_METHOD(Source, "a __global__ function is launched from the spec, with structs") {
  write("k.cu", R"(struct Rows { const float* from; float* to; long count; };
__global__ void scale(Rows rows, float factor, int shift) {
  extern __shared__ float held[];
  const int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < rows.count) rows.to[i] = (held[threadIdx.x] = rows.from[i + shift]) * factor;
})");
  const auto launched = [&](const std::string& numbers, const std::string& launch) {
    write(
        "spec.json",
        R"({"op": "flatten", "inputs": {"data": [2, 50]}, "contexts": [{"backend": "source", "dtype": "f32",
        "file": "k.cu", "device": "cuda-sim", "call": "scale", "args": [["data", "output", "data.size"], )" +
            numbers + "]" + launch + "}]}");
    return shell("consistency-check spec.json --seed 0");
  };
  const std::string launch =
      R"(, "grid": ["(data.size + 63) / 64", 2], "block": 32, "shared": "32 * 4")";
  require_report(launched("1.0, 0", launch), 0, "PASS");
  require_report(launched("1.0, 0.5", launch), 3, "a float in args is passed for an integer");
  require_report(launched("1.0, 0", ""), 2, R"(needs a "grid" and a "block")");
  require_report(launched("1.0, 0", R"(, "grid": 4)"), 2, R"("block")");
  require_report(launched("1.0, 0", R"(, "grid": [1, 1, 1, 1], "block": 32)"), 2,
                 "three axes at most");
}

TEST_CASE_METHOD(Source, "a waived guard is said, and the values are still judged") {
  const auto waiving = [&](const std::string& waiver, const std::string& value) {
    return run("k<<<1, n>>>(y, x);", R"(, "device": "cuda-sim", "waive": ")" + waiver + "\"",
               "__global__ void k(float* y, const float* x) { __shared__ float last; const int i = "
               "threadIdx.x;"
               "*(volatile float*)&last = x[i]; y[i] = " +
                   value + "; }");
  };
  require_report(waiving("data_race@k.cu:1", "x[i]"), 0,
                 "broke the guard data_race at k.cu:1, where it is waived");
  require_report(waiving("data_race@k.cu:2", "x[i]"), 1, "(data_race)");
  require_report(waiving("data_race@k.cu:1", "-x[i]"), 1, "constant factor of -1");
  require_report(waiving("data_race", "x[i]"), 2, "a guard and a line");
  require_report(waiving("data_rase@k.cu:1", "x[i]"), 2, "data_race");
}

TEST_CASE_METHOD(Source, "a kernel that runs out of memory is not tested") {
  require_report(run("throw std::bad_alloc();", "", "#include <new>", "k.cpp"), 3,
                 "too little memory");
}

TEST_CASE_METHOD(Source, "the report names an attribute that the arguments never pass") {
  write("k.cpp",
        "void f(float* y, const float* x, int n) { for (int i = 0; i < n; ++i) y[i] = x[i]; }");
  const auto report_with = [&](const std::string& count) {
    write(
        "spec.json",
        R"({"op": "cumsum", "attrs": {"dim": 0}, "inputs": {"data": [1, 5]}, "contexts": [{"backend": "source",
        "dtype": "f32", "file": "k.cpp", "call": "f", "args": ["output", "data", ")" +
            count + R"("]}]})");
    return shell("consistency-check spec.json --seed 0").out;
  };
  CHECK_THAT(report_with("data.size"), Catch::Contains("is not given the attribute dim"));
  CHECK_THAT(report_with("data.size+dim"),
             Catch::Contains("PASS") && !Catch::Contains("is not given"));
}

TEST_CASE_METHOD(Source, "nvcc takes the same file and the glue") {
  if (shell("command -v nvcc").exit_code != 0) skip("there is no nvcc here");
  const Finished done =
      run("k<<<1, n>>>(y, x);", R"(, "device": "cuda", "flags": "-arch=sm_80")", copy_kernel);
  INFO(done.err);
  const Availability device = builtins().find_backend("cuda")->availability();
  require_report(done, device.available ? 0 : 3, device.available ? "k.cu on cuda" : device.detail);
}

TEST_CASE_METHOD(Scratch, "the starters pass") {
  for (const std::string op : {"softmax", "layer_norm", "linear"}) {
    require_report(
        shell("consistency-check init " + op + " --source > s.json && consistency-check s.json"), 0,
        "PASS");
  }
  require_report(shell("consistency-check init matmul --plugin 2>&1 > p.json | sed 's/.*with: //' "
                       "| sh && consistency-check p.json"),
                 0, "matmul.so on cpu");
  require_report(shell("consistency-check init argmax --plugin 2>&1 > p.json | sed 's/.*with: //' "
                       "| sh && consistency-check p.json --seed 0"),
                 1, "Cause: defect");
  write("gelu.cu", "mine");
  require_report(shell("consistency-check init gelu --source && cat gelu.cu"), 0, "mine");
}

}  // namespace consistency::test
