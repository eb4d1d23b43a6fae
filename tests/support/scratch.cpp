#include "tests/support/scratch.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>

#include "libconsistency/io/bytes.hpp"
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
  constexpr std::array dtype_names{"F64", "F32", "F16", "BF16"};
  Names entries;
  std::string data;
  for (const auto& [key, tensor] : tensors) {
    const View view = tensor->view();
    entries.push_back(
        fmt::format(R"("{}": {{"dtype": "{}", "shape": {}, "data_offsets": [{}, {}]}})", key,
                    dtype_names.at(static_cast<std::size_t>(view.dtype)),
                    shape_text(tensor->shape()), data.size(), data.size() + view.bytes()));
    data.append(view.as<char>(), view.bytes());
  }
  const std::string header = fmt::format("{{{}}}", fmt::join(entries, ", "));
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  write(name, std::string(length.begin(), length.end()) + header + data);
}

Finished Scratch::shell(const std::string& command) const {
  const std::string line = fmt::format(
      "cd {} && PATH={}:$PATH && unset CONSISTENCY_SEED MXNET_TEST_SEED NO_COLOR && ({}) >.out "
      "2>.err </dev/null",
      shell_word(folder_.string()), shell_word(CONSISTENCY_BINARY_DIR), command);
  const int status = std::system(line.c_str());  // NOLINT(cert-env33-c): the shell is the point
  return {WEXITSTATUS(status), io::read_file(path(".out")), io::read_file(path(".err"))};
}

}  // namespace consistency::test
