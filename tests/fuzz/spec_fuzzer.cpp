#include <cstdlib>

#include "libconsistency/run/sweep.hpp"
#include "libconsistency/spec/read.hpp"
#include "ops/builtin.hpp"
#include "tests/fuzz/json_mutator.hpp"
#include "tests/fuzz/target.hpp"

void consistency::fuzz::read(std::string_view bytes) {
  static const Catalogue catalogue = [] {
    Catalogue builtins = ops::builtin_catalogue();
    builtins.traces_references = false;  // A mutated spec may name any program.
    return builtins;
  }();
  const std::filesystem::path folder = CONSISTENCY_SOURCE_DIR "/tests/fixtures/layouts";
  const Spec spec =
      read_specs(bytes, folder / "spec.json", catalogue, {.max_memory = 16 << 20}).back();
  const std::uint64_t needed = estimated_bytes(spec);
  try {
    // A case, printed, must be that same case.
    const Spec again = read_case(parse_json(spec.source->text(), "source"), folder, catalogue);
    if (again.source->text() != spec.source->text() || estimated_bytes(again) != needed)
      std::abort();
  } catch (const BadInput& error) {
    throw std::logic_error(error.what());
  }
  spec.resized(bytes.size());
}
