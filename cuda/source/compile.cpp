#include "cuda/source/compile.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "cuda/device/device.hpp"
#include "cuda/machine/scheduler.hpp"
#include "cuda/source/cache.hpp"
#include "cuda/source/translate.hpp"
#include "libconsistency/external/backends.hpp"
#include "libconsistency/external/process.hpp"
#include "libconsistency/external/resources.hpp"
#include "libconsistency/io/bytes.hpp"

namespace consistency::cuda::source {
namespace {

namespace fs = std::filesystem;

Names operator+(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return text.starts_with(start); });
}

[[noreturn]] void point_to_python(const Binding& binding) {
  throw CannotTest(fmt::format(
      R"({} includes PyTorch's headers. Build it as an extension, and call it from a "python" context)",
      binding.file.filename().string()));
}

bool includes_torch(std::string_view line) {
  const std::size_t include = line.find("include");
  return include != std::string_view::npos && line.find('#') < include &&
         line.find("//") > include &&
         starts_with_any(
             trim(line.substr(include + 7))
                 .substr(std::min<std::size_t>(1, trim(line.substr(include + 7)).size())),
             {"torch/", "ATen/", "c10/"});
}

/// Whether a compiler's output says that a system header, a library or an architecture is lacking.
bool blames_the_machine(std::string_view output) {
  const auto says = [&](std::string_view words) {
    return output.find(words) != std::string_view::npos;
  };
  return (says("No such file or directory") && says("#include <")) || says("cannot find -l") ||
         says("Unsupported gpu architecture");
}

void run_compiler(const Names& words, const Names& environment, const Binding& binding) {
  const external::Finished done = external::run_to_end({words, environment + Names{"LC_ALL=C"}});
  if (done.succeeded) return;
  Names lines = lines_of(done.output);
  if (std::ranges::any_of(lines, includes_torch)) point_to_python(binding);
  // Drop the compiler's notes about the glue, which the user never sees.
  std::erase_if(lines, [](const std::string& line) {
    return line.find("/glue.") != std::string::npos && line.find("error") == std::string::npos;
  });
  lines.resize(std::min<std::size_t>(lines.size(), 40));
  const std::string message = fmt::format("{} does not compile\n{}",
                                          binding.file.filename().string(), fmt::join(lines, "\n"));
  if (blames_the_machine(done.output)) throw CannotTest(message);
  throw DoesNotCompile(message);
}

Names search_options(const Binding& binding) {
  Names options{"-I" + external::resource("include").string()};
  for (const std::string& folder : binding.include)
    options.push_back("-I" + fs::weakly_canonical(fs::absolute(folder)).string());
  for (const std::string& define : binding.defines) options.push_back("-D" + define);
  return options;
}

/// The flags, with each of these options joined to its value, as "NAME=VALUE".
Names joined_flags(const Binding& binding, std::initializer_list<std::string_view> options) {
  Names flags;
  for (std::size_t i = 0; i < binding.flags.size(); ++i) {
    flags.push_back(binding.flags[i]);
    if (std::ranges::count(options, flags.back()) > 0 && i + 1 < binding.flags.size())
      flags.back() += "=" + binding.flags[++i];
  }
  return flags;
}

bool has_flag(const Binding& binding, std::initializer_list<std::string_view> spellings) {
  const Names flags = joined_flags(binding, {"-ftz", "--ftz", "-fmad", "--fmad"});
  return std::ranges::find_first_of(flags, spellings) != flags.end();
}

const std::initializer_list<std::string_view> target_options{
    "-arch",   "--gpu-architecture", "-gencode", "--generate-code",          "-code", "--gpu-code",
    "-cudart", "--cudart",           "-rdc",     "--relocatable-device-code"};

bool is_target_option(std::string_view flag) {
  return std::ranges::count(target_options, flag.substr(0, flag.find('='))) > 0;
}

/// The user's nvcc flags that also apply to the simulator's preprocessor.
Names preprocessor_flags(const Binding& binding) {
  static const std::map<std::string_view, std::string> spellings{{"--define-macro=", "-D"},
                                                                 {"--undefine-macro=", "-U"},
                                                                 {"--include-path=", "-I"},
                                                                 {"-D=", "-D"},
                                                                 {"-U=", "-U"},
                                                                 {"-I=", "-I"}};
  Names kept;
  for (std::string flag : joined_flags(
           binding, {"-D", "-U", "-I", "--define-macro", "--undefine-macro", "--include-path"})) {
    for (const auto& [spelling, usual] : spellings) {
      if (flag.starts_with(spelling)) flag.replace(0, spelling.size(), usual);
    }
    if (starts_with_any(flag, {"-D", "-U", "-I"})) kept.push_back(flag);
  }
  if (uses_fast_math(binding)) kept.emplace_back("-DCONSISTENCY_FAST_MATH");
  if (flushes_subnormals(binding)) kept.emplace_back("-DCONSISTENCY_FLUSHES_SUBNORMALS");
  return kept;
}

/// Flags for code whose accesses are watched. Loop-invariant loads are not hoisted, since a hoisted
/// one may read unset memory. With -fwhole-program, only what the glue calls is compiled.
Names watched_code_flags(const Binding& binding) {
  Names flags{"-O1",
              "-g1",
              "-gdwarf-4",  // With version 5, addr2line can name the wrong file.
              "-fwhole-program",
              "-fno-strict-aliasing",
              "-fwrapv",
              "-fno-tree-loop-im",
              "-fsanitize=thread,alignment,float-cast-overflow",
              "--param=tsan-distinguish-volatile=1",
              "--param=tsan-instrument-func-entry-exit=0",
              "-ftls-model=initial-exec"};
  if (!sim::fuses_multiply_add() || has_flag(binding, {"-fmad=false", "--fmad=false"}))
    return flags + Names{"-ffp-contract=off"};
#ifdef __x86_64__
  flags.emplace_back("-mfma");
#endif
  return flags + Names{"-fexpensive-optimizations", "-ffp-contract=fast"};
}

/// Adds what the build's log cannot show: the versions of the compiler and of this program, and the
/// device that -arch=native stands for.
Recipe recipe_of(const Names& command, const std::string& glue, const Binding& binding) {
  Recipe recipe{command, glue, included_path(binding)};
  for (const fs::path& program : {fs::path(command.front()), external::resource("worker")})
    recipe.command.push_back(std::to_string(last_write_time(program).time_since_epoch().count()));
  if (contains(command, "-arch=native")) recipe.command.push_back(device::availability().detail);
  return recipe;
}

fs::path compile_for_simulator(const fs::path& compiler, const std::string& glue,
                               const Binding& binding) {
  const Names common{compiler, "-std=gnu++20", "-w", "-Wno-narrowing", "-fPIC"};
  const Names preprocess = common +
                           Names{"-E", "-I" + external::resource("include/cuda-sim").string(),
                                 "-include", "cuda_runtime.h"} +
                           search_options(binding) + preprocessor_flags(binding);
  const Names generate = common + watched_code_flags(binding);
  const auto build = [&](const fs::path& output, const Names& environment) {
    const auto run = [&](const Names& words) { run_compiler(words, environment, binding); };
    const std::string stem = output.parent_path() / "glue";
    io::write_file(stem + ".cpp", glue);
    run(preprocess + Names{stem + ".cpp", "-o", stem + ".ii"});
    io::write_file(stem + ".ii", translate(io::read_file(stem + ".ii")));
    run(generate + Names{"-c", stem + ".ii", "-o", stem + ".o"});
    run({compiler, "-shared", stem + ".o", "-o", output,
         "-Wl,--wrap=memcpy,--wrap=memset,--wrap=__ubsan_handle_type_mismatch_v1",
         "-Wl,--wrap=__ubsan_handle_float_cast_overflow"});
  };
  return cached(recipe_of(preprocess + generate, glue, binding), build);
}

/// Without this, the translation would run a kernel as host code.
void require_launches(const Binding& binding) {
  const std::string code = io::read_file(binding.file);
  if (code.find("<<<") != std::string::npos) return;
  for (const auto& function : {binding.forward, binding.backward}) {
    if (!function || !function->launch.empty()) continue;
    const std::string name = function->call.substr(0, function->call.find('<'));
    for (std::size_t at = 0; (at = code.find("__global__", at)) != std::string::npos; ++at) {
      if (code.substr(at, code.find_first_of(";{", at) - at).find(" " + name + "(") !=
          std::string::npos)
        throw BadInput(fmt::format(
            R"({} is a __global__ function, so its "call" needs a "grid" and a "block".)", name));
    }
  }
}

bool lacks(const Binding& binding, std::initializer_list<std::string_view> starts) {
  return std::ranges::none_of(
      binding.flags, [&](const std::string& flag) { return starts_with_any(flag, starts); });
}

/// PyPI's nvidia-cuda-nvcc puts it in no folder of $PATH.
fs::path nvcc_from_pypi() {
  const fs::path python = external::find_program(external::interpreter_of({}));
  if (python.empty()) return {};
  const external::Finished done = external::run_to_end(
      {{python, "-c",
        "import nvidia, pathlib\n"
        "print(max(f for p in nvidia.__path__ for f in pathlib.Path(p).glob('cu*/bin/nvcc')))"}});
  return done.succeeded ? external::find_program(std::string(trim(done.output))) : fs::path();
}

fs::path compile_natively(const Names& compiler, const std::string& extension,
                          const std::string& glue, const Binding& binding) {
  const Names words = compiler + Names{"-O2", "-w", "-shared"} + search_options(binding);
  const auto build = [&](const fs::path& output, const Names& environment) {
    const fs::path source = output.parent_path() / ("glue" + extension);
    io::write_file(source, glue);
    // Libraries among the flags must follow the source.
    run_compiler(words + Names{source, "-o", output} + binding.flags, environment, binding);
  };
  return cached(recipe_of(words + binding.flags, glue, binding), build);
}

}  // namespace

bool uses_fast_math(const Binding& binding) {
  return has_flag(binding, {"--use_fast_math", "-use_fast_math"});
}

bool flushes_subnormals(const Binding& binding) {
  return uses_fast_math(binding) ||
         has_flag(binding, {"-ftz=true", "--ftz=true", "-ffast-math", "-Ofast"});
}

Architecture simulated_arch(const Binding& binding) {
  if (!binding.arch.empty()) return architecture_named(binding.arch);
  int named = 0;
  for (const std::string& flag : joined_flags(binding, target_options)) {
    std::smatch found;
    if (is_target_option(flag) &&
        std::regex_search(flag, found, std::regex("(sm|compute)_([0-9]{2,3})")))
      named = std::max(named, std::stoi(found[2]));
  }
  Architecture nearest = named == 0 ? usual_architecture : architectures.front();
  for (const Architecture& known : architectures) {
    if (known.number <= named) nearest = known;
  }
  return nearest;
}

fs::path compile_to_ptx(const std::string& glue, const Binding& binding) {
  require_launches(binding);
  Binding for_simulator = binding;
  for_simulator.flags = joined_flags(binding, target_options);
  std::erase_if(for_simulator.flags, is_target_option);
  // CUDA's functions stay undefined, for the runtime to supply. Reports need the host's lines too.
  Names nvcc{
      find_nvcc(),
      "-cudart=none",
      "-lineinfo",
      "-Xcompiler=-fPIC,-g1,-gdwarf-4,-fno-optimize-sibling-calls",
      "-Xlinker=-zlazy",
      fmt::format("-gencode=arch=compute_{0},code=compute_{0}", simulated_arch(binding).number)};
  if (lacks(binding, {"-std", "--std"})) nvcc.emplace_back("-std=c++20");
  return compile_natively(nvcc, ".cu", glue, for_simulator);
}

fs::path find_nvcc() {
  const char* const named = std::getenv("CUDACXX");
  if (named != nullptr && *named != '\0') return external::find_program(named);
  for (const char* const place : {"nvcc", "/usr/local/cuda/bin/nvcc"}) {
    if (fs::path found = external::find_program(place); !found.empty()) return found;
  }
  static const fs::path from_pypi = nvcc_from_pypi();
  return from_pypi;
}

fs::path find_host_compiler() {
  const char* const named = std::getenv("CONSISTENCY_CXX");
  return external::find_program(named != nullptr && *named != '\0' ? named : "g++");
}

fs::path compile(const std::string& glue, const Binding& binding, const std::string& device) {
  if (device != "cpu") require_launches(binding);
  const fs::path compiler = device == "cuda" ? find_nvcc() : find_host_compiler();
  if (compiler.empty())
    throw CannotTest(device == "cuda" ? "nvcc was not found" : "g++ was not found");
  if (device == "cuda-sim") return compile_for_simulator(compiler, glue, binding);
  if (device == "cpu")
    return compile_natively({compiler, "-std=gnu++20", "-fPIC"}, ".cpp", glue, binding);

  Names nvcc{compiler, "-Xcompiler=-fPIC", "-lineinfo"};
  if (lacks(binding, {"-std", "--std"})) nvcc.emplace_back("-std=c++17");
  if (lacks(binding, {"-arch", "-gencode", "--gpu-architecture", "--generate-code"}))
    nvcc.emplace_back("-arch=native");
  // Users' files often set up cuBLAS for their own baselines. It is loaded only if used.
  if (const fs::path libraries = fs::canonical(compiler).parent_path() / "../lib64";
      exists(libraries / "libcublas.so")) {
    Binding with_cublas = binding;
    with_cublas.flags =
        binding.flags + Names{"-Xlinker=--as-needed", "-Xlinker=-rpath=" + libraries.string(),
                              "-lcublas", "-lcublasLt"};
    return compile_natively(nvcc, ".cu", glue, with_cublas);
  }
  return compile_natively(nvcc, ".cu", glue, binding);
}

}  // namespace consistency::cuda::source
