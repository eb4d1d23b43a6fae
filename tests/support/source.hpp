#pragma once

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

namespace consistency::test {

/// Whether .cu files go through nvcc and the PTX engine. The sanitized build translates them, so
/// the same tests cover both ways.
inline bool runs_ptx() {
  const char* const compiler = std::getenv("CUDACXX");
  return (compiler == nullptr || std::string_view(compiler) != "none") &&
         std::filesystem::exists(CONSISTENCY_BINARY_DIR "/lib/consistency-check/simulator");
}

struct Source : Scratch {
  static constexpr const char* copy_kernel =
      "__global__ void k(float* y, const float* x) { y[threadIdx.x] = x[threadIdx.x]; }";

  /// `body` is the statement of `void f(float* y, const float* x, int n)`, on line 3 of its file.
  Finished run(const std::string& body, const std::string& keys = "", const std::string& top = "",
               const std::string& file = "k.cu") const {
    write(file, top + "\nvoid f(float* y, const float* x, int n) {\n" + body + "\n}\n");
    write("spec.json",
          R"({"op": "flatten", "inputs": {"data": [2, 50]}, "contexts": [{"backend": "source",
        "dtype": "f32", "file": ")" +
              file + R"(", "call": "f", "args": ["output", "data", "data.size"])" + keys + "}]}");
    return shell("consistency-check spec.json --seed 0");
  }

  /// The same for a kernel's statement, on line 1.
  Finished run_kernel(const std::string& statement, const std::string& launch = "1, n") const {
    return run("k<<<" + launch + ">>>(y, x);", R"(, "device": "cuda-sim")",
               "__global__ void k(float* y, const float* x) { const int i = threadIdx.x; " +
                   statement + " }");
  }
};

inline void require_report(const Finished& done, int exit_code, const std::string& text) {
  INFO(done.out << done.err);
  CHECK(done.exit_code == exit_code);
  CHECK_THAT(done.out + done.err, Catch::Contains(text));
}

}  // namespace consistency::test
