#include "libconsistency/backend/reference_backend.hpp"

#include <fmt/core.h>

#include "libconsistency/eval/evaluation.hpp"

namespace consistency {
namespace {

using reference::Precise;

class ReferenceRunner final : public Runner {
 public:
  ReferenceRunner(const reference::Definitions& definitions, const Program& program,
                  const Precision& precision)
      : definitions_(definitions), program_(program), dtypes_(storage_dtypes(program, precision)) {}

  PassOutput run(const Tensors& sources, Phase phase, Seed /*schedule*/) override {
    std::vector<std::shared_ptr<Tensor>> results(program_.tensors.size());
    PassOutput trace{sources};
    for (const TensorId id : program_.compared(phase)) {
      results[id] = std::make_shared<Tensor>(dtypes_[id], program_.tensors[id].shape);
      trace.tensors[id] = results[id];
    }
    const auto keep = [&](const reference::Element<Precise>& element) {
      if (Tensor* const result = results[element.tensor].get()) {
        const Precise rounded = rounded_to(element.number, result->dtype());
        result->set(element.index, static_cast<double>(rounded.value()));
      }
    };
    reference::Evaluation<Precise> evaluation(definitions_, program_, sources, dtypes_,
                                              program_.compared(phase), phase);
    for (const Step* step : evaluation.steps()) evaluation.run(*step, keep);
    return trace;
  }

 private:
  const reference::Definitions& definitions_;
  const Program& program_;
  std::vector<DType> dtypes_;
};

}  // namespace

Availability ReferenceBackend::availability() const {
  return {true, fmt::format("the plain definition, with {} significant bits",
                            std::numeric_limits<long double>::digits)};
}

std::unique_ptr<Runner> ReferenceBackend::prepare(const Program& program,
                                                  const Context& context) const {
  if (!program.is_defined()) throw CannotTest(R"(this operator has no "reference")");
  return std::make_unique<ReferenceRunner>(definitions_, program, context.precision);
}

}  // namespace consistency
