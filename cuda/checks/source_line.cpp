#include "cuda/checks/watcher.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include "libconsistency/external/process.hpp"

namespace consistency::cuda::checks {

bool is_library_path(std::string_view path) {
  const auto has = [&](std::string_view part) { return path.find(part) != std::string_view::npos; };
  return std::ranges::any_of(
      std::array{"/usr/include/", "/lib/consistency-check/", "/include/c++/", "-linux/include/",
                 "/usr/local/cuda", "/include/cccl/", "/include/cub/", "/include/thrust/",
                 "/site-packages/nvidia/", "/torch/include/", "/triton/language/", "/include/cute/",
                 "/include/cutlass/", ".stub.c"},
      has);
}

std::string source_line(const void* code) {
  constexpr const char* unknown = "an unknown line";
  Dl_info info{};
  link_map* module = nullptr;
  if (dladdr1(code, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0 ||
      external::find_program("addr2line").empty())
    return unknown;

  const std::string file = *module->l_name != '\0'
                               ? module->l_name
                               : std::filesystem::read_symlink("/proc/self/exe").string();
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(code) - module->l_addr - 1;
  const external::Finished frames =
      external::run_to_end({{"addr2line", "-i", "-e", file, fmt::format("{:#x}", offset)}});
  // From the innermost frame out, past the headers that came with the compiler or with us.
  for (const std::string& frame : lines_of(frames.output)) {
    if (!frames.succeeded || frame.starts_with("??") || frame.ends_with(":?") ||
        is_library_path(frame))
      continue;
    const std::string place = frame.substr(frame.rfind('/') + 1);
    return place.substr(0, place.find(" (discriminator"));
  }
  return unknown;
}

}  // namespace consistency::cuda::checks
