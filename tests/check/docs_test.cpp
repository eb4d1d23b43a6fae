#include <catch2/catch.hpp>

#include "libconsistency/io/bytes.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

namespace consistency::test {

TEST_CASE("the tutorial's commands print what it shows") {
  const Scratch scratch;
  std::filesystem::copy(source_path("docs/tutorial"), scratch.path(""));
  std::string printed;
  bool is_in_block = false;
  int shown = 0;
  for (const std::string& line : lines_of(io::read_file(source_path("docs/tutorial.md")))) {
    if (line == "```") {
      is_in_block = !is_in_block;
    } else if (line.starts_with("$ ") && !line.starts_with("$ cp ")) {
      printed = scratch.shell(line.substr(2)).out;
    } else if (is_in_block && !line.starts_with("$ ")) {
      CHECK_THAT(printed, Catch::Contains(line));
      ++shown;
    }
  }
  CHECK(shown == 5);
}

}  // namespace consistency::test
