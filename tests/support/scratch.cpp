#include "tests/support/scratch.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/formats.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {

Scratch::Scratch() {
  std::string name = std::filesystem::temp_directory_path() / "consistency-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make a temporary folder");
  folder_ = name;
  std::filesystem::create_directory_symlink(source_path("configs"), path("configs"));
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::filesystem::path Scratch::write(const std::string& name, std::string_view contents) const {
  std::filesystem::create_directories(path(name).parent_path());
  io::write_file(path(name), contents);
  return path(name);
}

void Scratch::write_tensors(const std::string& name,
                            const std::map<std::string, const Tensor*>& tensors) const {
  write(name, io::as_safetensors(tensors));
}

Finished Scratch::shell(const std::string& command) const {
  const std::string line = fmt::format(
      "cd {} && PATH={}:$PATH && export CONSISTENCY_CACHE=$PWD/.cache && unset CONSISTENCY_SEED "
      "MXNET_TEST_SEED NO_COLOR && ({}) >.out "
      "2>.err </dev/null",
      shell_word(folder_.string()), shell_word(CONSISTENCY_BINARY_DIR), command);
  // NOLINTNEXTLINE(bugprone-command-processor): the shell is the point.
  const int status = std::system(line.c_str());
  const int exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return {exit_code, io::read_file(path(".out")), io::read_file(path(".err"))};
}

}  // namespace consistency::test
