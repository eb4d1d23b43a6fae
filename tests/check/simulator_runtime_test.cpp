#include "tests/support/source.hpp"

// What only nvcc's PTX and the stand-in for CUDA's runtime can do.
namespace consistency::test {
namespace {

struct OnRuntime : Source {
  OnRuntime() {
    if (!runs_ptx()) skip("this build has no simulator for PTX");
  }

  void check_program(const std::string& name) const {
    require_report(shell("consistency-check simulate -- sh -c 'PATH=$PATH:/usr/local/cuda/bin nvcc "
                         "-std=c++17 --extended-lambda -lcublas \"$0\" && ./a.out' " +
                         shell_word(source_path("tests/programs/" + name).string())),
                   0, "all agree");
  }
};

}  // namespace

TEST_CASE_METHOD(OnRuntime, "conversions and math functions agree with their twins on the host") {
  check_program("numerics.cu");
}
TEST_CASE_METHOD(OnRuntime, "each kind of tensor-core product has the manual's layout") {
  check_program("tensor_cores.cu");
}

TEST_CASE_METHOD(OnRuntime, "Thrust, cooperative groups and cuBLAS run unchanged") {
  check_program("libraries.cu");
  require_report(shell("ulimit -v 4000000; consistency-check simulate --seed 1 -- ./a.out"), 0,
                 "summed   2.2 1099511627776%");
}

TEST_CASE_METHOD(OnRuntime, "work on two streams needs something between them") {
  write("k.cu",
        R"(__global__ void copy(float* y, const float* x) { y[threadIdx.x] = x[threadIdx.x]; }
void f(float* y, const float* x, int n, int way, cudaStream_t own) {
  cudaStream_t side; cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaEvent_t event; cudaEventCreate(&event);
  const auto hand_over = [&](cudaStream_t from, cudaStream_t to) { cudaEventRecord(event, from); cudaStreamWaitEvent(to, event); };
  float* held; cudaMallocAsync(&held, n * 4, own);
  if (way != 1) hand_over(own, side);
  if (way != 2) copy<<<1, n, 0, way == 3 ? nullptr : side>>>(held, x);
  if (way != 4) hand_over(side, own);
  if (way == 5) cudaMemcpyAsync(y, held, n * 4, cudaMemcpyDefault, side);
  else copy<<<1, n, 0, own>>>(y, held);
  cudaStreamDestroy(side);
})");
  const auto in_way = [&](int way) {
    // As a size, so that every way shares one build.
    write("spec.json",
          R"({"op": "flatten", "inputs": {"data": [)" + std::to_string(way + 1) +
              R"(, 50]}, "contexts": [{"backend": "source", "dtype": "f32", "file": "k.cu",
        "device": "cuda-sim", "call": "f", "args": ["output", "data", "data.size", "data.shape[0] - 1", "stream"]}]})");
    return shell("consistency-check spec.json --seeds 0..3");
  };
  require_report(in_way(0), 0, "as nvcc's PTX for sm_80");
  require_report(in_way(1), 1,
                 "on a stream of its own, and nothing makes it wait for the work before the call");
  require_report(in_way(2), 1, "(unset_global_memory)");
  require_report(in_way(3), 1, "on the default stream");
  require_report(in_way(4), 1, "nothing makes it wait for copy on a stream of its own");
  require_report(in_way(5), 1, "wait for cudaMemcpyAsync at k.cu:10");
}

TEST_CASE_METHOD(OnRuntime, "two streams may write the halves of one cuBLAS result") {
  const std::string top = "#include <cublas_v2.h>";
  // y = x * [1], as two columns of 50, with 25 rows on each stream.
  const std::string body = R"(cublasHandle_t handle; cublasCreate(&handle);
    const float one = 1, zero = 0, eye[] = {1, 0, 0, 1};
    float* unit; cudaMalloc(&unit, 16); cudaMemcpy(unit, eye, 16, cudaMemcpyDefault);
    cudaDeviceSynchronize();
    for (int half = 0; half < 2; ++half) {
      cudaStream_t side; cudaStreamCreate(&side); cublasSetStream(handle, side);
      cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 25, 2, 2, &one, x + 25 * half, 50, unit, 2, &zero, y + 25 * half, 50);
    }
    cudaDeviceSynchronize();)";
  require_report(run(body, R"(, "device": "cuda-sim")", top), 0, "PASS");
}

TEST_CASE_METHOD(OnRuntime, "a destroyed stream takes no work") {
  require_report(
      run("cudaStream_t s; cudaStreamCreate(&s); cudaStreamDestroy(s); k<<<1, n, 0, s>>>(y, x);",
          R"(, "device": "cuda-sim")", copy_kernel),
      1, "Cause: defect");
}

TEST_CASE_METHOD(OnRuntime, "fast intrinsics declare fast_math, unless it is forbidden") {
  write("k.cu",
        "__global__ void k(float* y, const float* x) { y[threadIdx.x] = __logf(x[threadIdx.x]); }");
  const auto with = [&](const std::string& keys, const std::string& options = "") {
    write(
        "spec.json",
        R"({"op": "log", "inputs": {"data": {"shape": [512], "dist": "uniform", "low": 0.99, "high": 1.01}}, "contexts": [{"backend": "source",
        "dtype": "f32", "file": "k.cu", "device": "cuda-sim", "call": "k", "args": ["output", "data"], "grid": 1, "block": 512)" +
            keys + "}]}");
    return shell("consistency-check spec.json --seeds 0..8" + options);
  };
  require_report(with(""), 0, "ctx 0 ran approximate instructions, and so is allowed fast_math.");
  require_report(with("",
                      " --shard 0/1 --report a.json >/dev/null && consistency-check merge a.json "
                      "--format text"),
                 0, "is allowed fast_math");
  require_report(with(R"(, "forbid": "fast_math")"), 1, "Cause: defect");
}

TEST_CASE_METHOD(OnRuntime, "the architecture comes from the flags, or from the context") {
  const auto with = [&](const std::string& keys) {
    return run(
        "cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 150000); k<<<1, n, "
        "150000>>>(y, x); cudaStreamSynchronize(0);",
        R"(, "device": "cuda-sim")" + keys, copy_kernel);
  };
  // The other flags change the runtime's function names, and the fat binary's compression.
  require_report(with(R"(, "flags": "-gencode arch=compute_90a,code=sm_90a --default-stream )"
                      R"(per-thread -Xfatbin=-compress-all,-compress-mode=speed")"),
                 0, "for sm_90");
  require_report(with(R"(, "flags": "-arch=sm_90", "arch": "sm_86")"), 1, "on sm_86 up to 101376");
}

TEST_CASE_METHOD(OnRuntime, "simulate gives 1 for a breach, and else the program's own code") {
  write("t.cu", R"(__global__ void k(int* y, int n) { y[threadIdx.x / n] = threadIdx.x; }
int main(int count, char**) { int* y; cudaMalloc(&y, 128); k<<<1, 32>>>(y, count); return 7; })");
  REQUIRE(shell("PATH=$PATH:/usr/local/cuda/bin; nvcc -arch=sm_80 -lineinfo -c t.cu && nvcc "
                "-cudart shared t.o -o shared && nvcc t.o -o static")
              .exit_code == 0);
  CHECK(shell("consistency-check simulate -- ./shared").exit_code == 7);
  require_report(shell("consistency-check simulate -- sh -c './shared racing 2>/dev/null; true'"),
                 1, "defect (data_race): in k, thread ");
  require_report(shell("consistency-check simulate --waive data_race@t.cu:1 -- ./shared racing"), 7,
                 "where it is waived");
  require_report(shell("consistency-check simulate --arch sm_75 -- ./shared"), 3,
                 "no PTX for sm_75");
  require_report(shell("consistency-check simulate -- ./static"), 3, "-cudart shared");
  require_report(shell("consistency-check simulate -- ./absent"), 2, "was not found");
}

}  // namespace consistency::test
