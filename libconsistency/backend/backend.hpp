#pragma once

#include <memory>

#include "libconsistency/graph/precision.hpp"
#include "libconsistency/random/stream.hpp"

namespace consistency {

/// One way of computing a program, as the spec names it.
struct Context {
  std::string backend;
  Precision precision;
  bool optional = false;   ///< Skipped where it cannot run.
  Tensors recording = {};  ///< For `recorded`: the tensors that its file holds.
  Names notes = {};        ///< What a reader of the report should know about it.
  std::shared_ptr<const Binding> binding = {};  ///< For a kernel outside this program.
};

/// A kernel's breach of its contract, whatever values it computed.
struct Breach {
  enum class Kind { input_modified, unwritten, out_of_bounds, null_written, add_overwrote };

  /// In place of a step, for a kernel that computes the whole program in one call.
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
  /// Each node read exactly the intermediates shown. A fused kernel may instead show rounded copies
  /// and go on from wider values.
  bool reads_what_it_shows = false;
};

/// Runs one program on one context, seed after seed. Each thread has its own.
class Runner {
 public:
  virtual ~Runner() = default;

  /// `sources` hold values that the context can store, perhaps in a narrower type.
  /// `schedule` seeds the order of threads, where that can be chosen. May throw KernelFault.
  virtual PassOutput run(const Tensors& sources, Phase phase, Seed schedule) = 0;
  /// Whether its inference pass is sure to be the start of its training pass, bit for bit.
  virtual bool infers_as_it_trains() const { return false; }

  /// What it runs, where that says more than its backend's availability.
  virtual std::string detail() const { return ""; }
};

struct Availability {
  bool available = true;
  std::string detail;  ///< What it runs on, or why it cannot run.
  bool is_users_mistake = false;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  virtual Availability availability() const = 0;
  /// The backend that really runs, for one that stands for a choice between others.
  virtual const Backend& resolved() const { return *this; }
  /// The keys that its contexts take, beside those that all do.
  virtual Names own_keys() const { return {}; }
  /// What its kernels promise, unless the context says otherwise.
  virtual Precision usual_precision(const Program& /*program*/, const Context& context) const {
    return Precision::usual_for(context.precision.dtype);
  }
  /// For a library: the operators and dtypes that it has.
  virtual std::string coverage() const { return ""; }
  /// Whether its traces hold what each node of a graph read.
  virtual bool shows_intermediates() const { return false; }
  /// Throws CannotTest where the backend lacks something that the program needs.
  virtual std::unique_ptr<Runner> prepare(const Program& program, const Context& context) const = 0;
};

}  // namespace consistency
