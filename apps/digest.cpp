#include "apps/digest.hpp"

#include <fmt/format.h>

#include <boost/crc.hpp>

#include "libconsistency/backend/binding.hpp"
#include "libconsistency/io/bytes.hpp"

namespace consistency::app {
namespace {

class Digest {
 public:
  void add(std::string_view bytes) { crc_.process_bytes(bytes.data(), bytes.size()); }
  void add(const Tensor& tensor) { add({tensor.view().as<char>(), tensor.view().bytes()}); }

  void add(const Binding& binding) {
    if (!binding.file.empty()) add(io::read_file(binding.file));
    for (const auto& function : {binding.forward, binding.backward}) {
      const std::filesystem::path script =
          function ? binding.folder / function->call.substr(0, function->call.rfind(':')) : "";
      if (std::error_code ignored; script.extension() == ".py" && exists(script, ignored))
        add(io::read_file(script));
    }
  }

  std::string text() const { return fmt::format("{:016x}", crc_.checksum()); }

 private:
  boost::crc_optimal<64, 0x42f0e1eba9ea3693, UINT64_MAX, UINT64_MAX, true, true> crc_;
};

}  // namespace

std::string digest_of(const CheckArguments& arguments, const Spec& spec, SeedRange seeds) {
  Digest digest;
  digest.add(fmt::format("{} {} {} {} {} {}", CONSISTENCY_VERSION, seeds.first, seeds.count,
                         arguments.repeats, arguments.fail_fast, spec.source->text()));
  for (const Draw& draw : spec.draws) {
    if (const auto* const given = std::get_if<Given>(&draw.distribution))
      digest.add(*given->tensor);
  }
  if (spec.program.reference) digest.add(*spec.program.reference);
  for (const Context& context : spec.contexts) {
    if (context.binding) digest.add(*context.binding);
    for (const SharedTensor& recorded : context.recording) {
      if (recorded) digest.add(*recorded);
    }
  }
  return digest.text();
}

}  // namespace consistency::app
