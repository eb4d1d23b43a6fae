#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

// A kernel is built again after any change that could break it, and after no other.
namespace consistency::test {
namespace {

/// A kernel that is right while its factor is 1, and a compiler that counts its calls.
struct Cache : Scratch {
  Cache() {
    write("g++", "#!/bin/sh\necho >> compiled\nexec g++ \"$@\"\n");
    REQUIRE(shell("chmod +x g++ && mkdir first second specs").exit_code == 0);
  }

  void write_kernel(const std::string& top, const std::string& keys = "") const {
    write("k.cpp", top + R"(
void f(float* y, const float* x, int n) { for (int i = 0; i < n; ++i) y[i] = x[i] > 0 ? x[i] * factor() : 0; })");
    write("spec.json", spec_for_file("k.cpp", keys));
  }

  static std::string spec_for_file(const std::string& file, const std::string& keys) {
    return R"({"op": "relu", "inputs": {"data": [9]}, "contexts": [{"backend": "source", "dtype": "f32",
        "call": "f", "args": ["output", "data", "data.size"], "file": ")" +
           file + "\"" + keys + "}]}";
  }

  static std::string factor(const std::string& value) {
    return "float factor() { return " + value + "; }\n";
  }

  /// How many times a run calls the compiler. The pause lets the file system's clock move on.
  std::size_t builds(int exit_code, const std::string& start = "",
                     const std::string& spec = "spec.json") const {
    const Finished done = shell(": > compiled; sleep 0.02; CONSISTENCY_CXX=$PWD/g++ " + start +
                                " consistency-check --seed 0 " + spec);
    INFO(done.out << done.err);
    CHECK(done.exit_code == exit_code);
    return io::read_file(path("compiled")).size();
  }

  void check_warm() const {
    CHECK(builds(0) == 1);
    CHECK(builds(0) == 0);
  }
};

TEST_CASE_METHOD(Cache, "an edit of a header is seen, even one that keeps its size and time") {
  write_kernel("#include <factor.h>", R"(, "flags": ["-isystem", "second"])");
  write("second/factor.h", factor("1"));
  check_warm();
  shell("cp -p second/factor.h old");
  write("second/factor.h", factor("2"));
  shell("touch -r old second/factor.h");
  CHECK(builds(1) == 1);
}

TEST_CASE_METHOD(Cache, "a link that is turned to another folder is seen") {
  write("first/factor.h", factor("1"));
  write("second/factor.h", factor("2"));
  shell("ln -s first current_version");
  write_kernel("#include <factor.h>",
               R"(, "flags": ["-isystem", ")" + path("current_version").string() + "\"]");
  check_warm();
  shell("ln -sfn second current_version");
  CHECK(builds(1) == 1);
}

TEST_CASE_METHOD(Cache, "a header that appears is seen") {
  write("second/factor.h", factor("1"));
  SECTION("earlier on the path") {
    write_kernel("#include <factor.h>", R"(, "include": ["first", "second"])");
  }
  SECTION("to __has_include") {
    write_kernel("#if __has_include(\"first/factor.h\")\n#include \"first/factor.h\"\n#else\n" +
                 factor("1") + "#endif");
  }
  check_warm();
  write("first/factor.h", factor("2"));
  CHECK(builds(1) == 1);
}

TEST_CASE_METHOD(Cache, "an edit of what the flags name is seen") {
  const std::string flags = GENERATE(R"(["more.cpp"])", R"(["-L.", "-lmore"])", R"(["@more.txt"])");
  write_kernel("float factor();", R"(, "flags": )" + flags);
  const auto write_more = [&](const std::string& value) {
    write("more.cpp", factor(value));
    write("more.txt", "more.o");
    REQUIRE(shell("g++ -fPIC -c more.cpp && ar rcs libmore.a more.o").exit_code == 0);
  };
  write_more("1");
  check_warm();
  write_more("2");
  CHECK(builds(1) == 1);
}

TEST_CASE_METHOD(Cache, "a change of the defines or of the compiler's search path is seen") {
  write_kernel(factor("GIVEN"), R"(, "defines": {"GIVEN": 1})");
  check_warm();
  write_kernel(factor("GIVEN"), R"(, "defines": {"GIVEN": 3})");
  CHECK(builds(1) == 1);

  write_kernel("#include <factor.h>");
  write("first/factor.h", factor("1"));
  write("second/factor.h", factor("2"));
  CHECK(builds(0, "CPATH=first") == 1);
  CHECK(builds(1, "CPATH=second") == 1);
}

TEST_CASE_METHOD(Cache, "files with the same contents, and other specs, share a build") {
  write_kernel(factor("1"));
  check_warm();
  write_kernel(factor("1"));
  CHECK(builds(0) == 0);
  write("specs/other.json", "\n\n" + spec_for_file("../k.cpp", ""));
  CHECK(builds(0, "", "specs/other.json") == 0);
  shell("chmod -R a-w .cache");
  CHECK(builds(0, "HOME= XDG_CACHE_HOME=") == 0);
  shell("chmod -R u+w .cache");
}

TEST_CASE_METHOD(Cache, "a damaged entry is built again") {
  write_kernel(factor("1"));
  check_warm();
  for (const std::string damage :
       {"truncate -s 2000 .cache/*.so", "truncate -s -500 .cache/*.inputs", "rm .cache/*.so"}) {
    REQUIRE(shell(damage).exit_code == 0);
    check_warm();
  }
}

TEST_CASE_METHOD(Cache, "a build that the log cannot vouch for is not used again") {
  write_kernel(factor("1"));
  SECTION("the compiler is out of sight") {
    write("g++", "#!/bin/sh\necho >> compiled\nLD_PRELOAD= exec g++ \"$@\"\n");
    shell("chmod +x g++");
    CHECK(builds(0) == 1);
    CHECK(builds(0) == 1);
  }
  SECTION("the file is edited during the build") {
    write("g++",
          "#!/bin/sh\necho >> compiled\ng++ \"$@\"\n"
          "LD_PRELOAD= sed -i 's/return 1/return 2/' k.cpp\n");
    shell("chmod +x g++");
    CHECK(builds(0) == 1);
    CHECK(builds(1) == 1);
  }
}

}  // namespace
}  // namespace consistency::test
