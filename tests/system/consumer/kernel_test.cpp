#include <gtest/gtest.h>

#include <consistency/check.hpp>

TEST(Kernels, Pass) {
  for (const char* spec : {"specs/source.json", "specs/python.json"}) {
    const auto result = consistency::check_file(spec);
    EXPECT_TRUE(result) << result;
  }
}

TEST(Kernels, Fail) {
  const auto result = consistency::check_text(R"({"op": "abs", "inputs": {"data": [9]},
      "contexts": [{"backend": "python", "dtype": "f32", "call": "specs/relu.py:relu"}]})");
  EXPECT_EQ(result.exit_code, 1) << result;
}
