#pragma once

#include <mutex>

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/external/trace.hpp"
#include "libconsistency/spec/files.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// Turns a custom operator's "reference" into traced programs, one for each context's dtypes. It
/// asks a worker for the traces, or takes them from a saved file. A case has one, and uses it again
/// for each set of sizes.
class Tracer {
 public:
  /// Null where the spec has no reference, or asks for the estimate.
  static std::shared_ptr<const Tracer> of(const Spec& spec, const Catalogue& catalogue,
                                          Files& files);

  /// Gives `op` the results that the reference has, and `shapes` their shapes. `guess` is the call
  /// with the results that the spec states or implies. They stay where the reference does not run.
  void settle_results(const Program& guess, Operator& op, PortShapes& shapes) const;

  /// Fits each binding to the reference, and defines every context or none. Returns why not.
  std::string define_contexts(Spec& spec) const;

 private:
  Tracer(const Spec& spec, const Operators& operators)
      : root_(spec.source), folder_(spec.folder), operators_(operators) {}

  void load(const Json& path, Files& files);
  std::shared_ptr<const Trace> trace_for(const Program& call, const Precision& precision) const;
  external::TraceOptions options_for(const Program& call, Json inputs) const;
  void define(Context& context, const Program& call, std::shared_ptr<const Trace> trace) const;
  bool any_context(const std::function<bool(const Json&)>& test) const;
  bool states_results() const { return root_->find("outputs") != nullptr; }

  std::shared_ptr<const Json> root_;
  std::filesystem::path folder_;
  const Operators& operators_;
  const Json* saved_file_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<const Trace>> by_inputs_;
};

/// The trace as a program that has the tensors of `call`, the custom operator's. Throws BadInput
/// where it does not fit that, or is malformed.
Program traced_program(const Trace& trace, const Program& call, const Precision& precision,
                       const Operators& operators);

}  // namespace consistency::spec
