#include "libconsistency/backend/reference_backend.hpp"

#include <fmt/format.h>

#include "libconsistency/eval/evaluation.hpp"

namespace consistency {
namespace {

using reference::Evaluation;
using reference::Precise;

class ReferenceRunner final : public Runner {
 public:
  ReferenceRunner(const reference::Definitions& definitions, const Program& program,
                  const Precision& precision)
      : definitions_(definitions),
        program_(program),
        precision_(precision),
        dtypes_(storage_dtypes(program, precision)) {}

  PassOutput run(const Tensors& sources, Phase phase, Seed /*schedule*/) override {
    std::vector<std::shared_ptr<Tensor>> results(program_.tensors.size());
    Tensors given = sources;
    given.resize(program_.tensors.size());
    PassOutput output{given};
    for (const TensorId id : program_.compared(phase)) {
      results[id] = std::make_shared<Tensor>(dtypes_[id], program_.tensors[id].shape);
      output.tensors[id] = results[id];
    }
    const auto keep = [&](TensorId id) -> Evaluation<Precise>::Sink {
      Tensor* const result = results[id].get();
      if (result == nullptr) return nullptr;
      return [result](Index i, const Precise& number, double /*addend*/) {
        result->set(i, static_cast<double>(rounded_to(number, result->dtype()).value()));
      };
    };

    const BoundInputs inputs{&definitions_, &program_, precision_, given};
    const Selection selection = select_all(program_, program_.compared(phase));
    Evaluation<Precise> evaluation(inputs, dtypes_, selection, phase);
    for (const Step* step : evaluation.steps()) evaluation.run(*step, Precise(), keep);
    return output;
  }

 private:
  const reference::Definitions& definitions_;
  const Program& program_;
  Precision precision_;
  std::vector<DType> dtypes_;
};

}  // namespace

Availability ReferenceBackend::availability() const {
  return {true, fmt::format("the plain definition, with {} significant bits",
                            std::numeric_limits<long double>::digits)};
}

std::unique_ptr<Runner> ReferenceBackend::prepare(const Program& program,
                                                  const Context& context) const {
  if (!program.has_reference()) throw CannotTest(R"(this operator has no "reference")");
  return std::make_unique<ReferenceRunner>(definitions_, context.definition_of(program),
                                           context.precision);
}

}  // namespace consistency
