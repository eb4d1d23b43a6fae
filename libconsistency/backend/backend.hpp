#pragma once

#include <memory>

#include "libconsistency/graph/precision.hpp"
#include "libconsistency/random/stream.hpp"

namespace consistency {

struct Trace;

/// One way of computing a program: a backend with a precision, such as "cpu:f32". The spec reader
/// makes one for each entry of "contexts".
struct Context {
  std::string backend;
  Precision precision;
  bool optional = false;   ///< Skipped where it cannot run.
  Tensors recording = {};  ///< For `recorded`: the tensors that its file holds.
  Names notes = {};        ///< What a reader of the report should know about it.
  Phase recorded_phase = Phase::train;
  /// Results and gradients, by name, without which the run cannot pass. A kernel that is
  /// forward-only by construction owes no gradient.
  Names owed = {};
  std::shared_ptr<const Binding> binding = {};  ///< For a kernel outside this program.
  /// For a traced reference: what it does in this context's dtypes, and that as a program.
  std::shared_ptr<const Trace> trace = {};
  std::shared_ptr<const Program> traced_program = {};
  Freedoms forbidden = {};  ///< In so many words, so that no run can declare them.

  /// The program that it is judged by, where `program` is the one that it runs.
  const Program& definition_of(const Program& program) const {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a spec's, which outlives this
    return traced_program ? *traced_program : program;
  }
};

/// A broken guard: a kernel misused a tensor's memory, for example by writing outside it. This is a
/// failure even if the computed values are right.
struct Breach {
  enum class Kind { input_modified, unwritten, out_of_bounds, null_written, add_overwrote };

  /// Values of `step` for a kernel that computes the whole program in one call.
  static constexpr int forward_call = -1;
  static constexpr int backward_call = -2;

  Kind kind;
  int step;
  std::string tensor;
  Shape shape;
  Index first;  ///< The first element concerned; outside the tensor for `out_of_bounds`.
  Index count;
  double before = 0;  ///< For `input_modified`, what the first element held before and after.
  double after = 0;
};

/// What one pass on one context produced.
struct PassOutput {
  Tensors tensors;  ///< The sources, the results, and whatever intermediates the context shows.
  std::vector<Breach> breaches = {};
  /// True if each node read exactly the intermediates in `tensors`. A fused kernel may instead
  /// report rounded copies, and continue from wider values.
  bool intermediates_are_exact = false;
  bool is_forward_only = false;  ///< It has no backward pass at all, so it gave no gradient.
  Names notes = {};              ///< What the simulator saw, though nothing failed.
  bool took_fast_math = false;   ///< It ran instructions whose errors only that freedom allows.
};

/// Runs one program on one context, seed after seed. `Backend::prepare` makes it, and it holds what
/// the seeds can share, such as kernels or a worker. Each thread has its own.
class Runner {
 public:
  virtual ~Runner() = default;

  /// `sources` hold values that the context can store, perhaps in a narrower type.
  /// `schedule` seeds the order of threads, where that can be chosen. May throw KernelFault.
  virtual PassOutput run(const Tensors& sources, Phase phase, Seed schedule) = 0;
  /// Whether inference always gives the same bits as the forward half of training. If so, the
  /// inference pass is not run separately.
  virtual bool inference_matches_training() const { return false; }

  /// What it runs, for the report. If empty, the report uses the backend's `Availability::detail`.
  virtual std::string detail() const { return ""; }
};

/// Whether a backend or a context can run on this machine.
struct Availability {
  bool available = true;
  std::string detail;  ///< What it runs on, or why it cannot run.
  bool is_users_mistake = false;
};

/// One implementation of the operators that a context can name, such as "cpu" or "python". The
/// Catalogue owns one of each. Its main job is to make a Runner for a program and a context.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  virtual Availability availability() const = 0;
  /// The backend that really runs. It differs from this one only for a FallbackBackend.
  virtual const Backend& resolved() const { return *this; }
  /// The spec keys that its contexts accept, in addition to those that every context does.
  virtual Names own_keys() const { return {}; }
  /// The precision of its kernels, where the context's keys do not override it.
  virtual Precision usual_precision(const Program& /*program*/, const Context& context) const {
    return Precision::usual_for(context.precision.dtype);
  }
  /// For a library: the operators and dtypes that it has.
  virtual std::string coverage() const { return ""; }
  /// Whether its PassOutput includes intermediate tensors, so that each node can be judged.
  virtual bool shows_intermediates() const { return false; }
  /// Throws CannotTest where the backend lacks something that the program needs.
  virtual std::unique_ptr<Runner> prepare(const Program& program, const Context& context) const = 0;
};

}  // namespace consistency
