#include <catch2/catch.hpp>

#include "tests/support/command.hpp"

// A run must not pass in silence over something that it was asked to check.
namespace consistency::test {
namespace {

TEST_CASE_METHOD(Command, "a folder's specs are found in any letter case, and through links") {
  write("specs/pass.json", passing + "}");
  const std::string place = GENERATE("specs/LOUD.JSON", "elsewhere/linked.json");
  write("elsewhere/.keep", "");
  write(place, "{}");
  const Finished done = shell(
      "ln -s ../elsewhere specs/link && ln -s . specs/loop && consistency-check specs --seed 0");
  CHECK(done.exit_code == 2);
  CHECK_THAT(done.out, Catch::Contains("of 2 specs, 1 passed"));
}

TEST_CASE_METHOD(Command, "each filter must match something") {
  CHECK(tool("pass.json flaky.json --seed 0 --filter relu --filter PASS").exit_code == 0);
  const Finished done = tool("pass.json flaky.json --seed 0 --filter relu --filter lnear");
  CHECK(done.exit_code == 2);
  CHECK_THAT(done.err, Catch::Contains("\"lnear\""));
}

}  // namespace
}  // namespace consistency::test
