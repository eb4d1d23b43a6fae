// usage: draw SPEC... Writes the inputs that each spec draws for its first context and its own
// seed, as SPEC.safetensors, so that a framework can compute on exactly those.

#include <fmt/format.h>

#include "libconsistency/io/formats.hpp"
#include "libconsistency/run/draws.hpp"
#include "ops/builtin.hpp"
#include "tests/bench/bench.hpp"

int main(int argc, char** argv) try {
  using namespace consistency;
  const Catalogue catalogue = ops::builtin_catalogue();
  for (const std::string& file : Names(argv + 1, argv + argc)) {
    const Spec spec = bench::load_derived(file, catalogue).front();
    const Tensors sources =
        own_sources(spec, spec.contexts.front().precision, spec.seed.value_or(0));
    std::map<std::string, const Tensor*> inputs;
    for (const TensorId id : spec.program.inputs)
      inputs[spec.program.tensors[id].name] = sources[id].get();
    io::write_file(file + ".safetensors", io::as_safetensors(inputs));
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
