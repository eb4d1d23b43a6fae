#pragma once

#include <memory>
#include <mutex>
#include <span>

#include "libconsistency/eval/bound_inputs.hpp"
#include "libconsistency/eval/definitions.hpp"

namespace consistency::reference {

/// One run of a program's references on the number type N, for a selection of elements. Its user
/// calls `run` for each of `steps()`, and is shown the numbers as they are computed. It keeps an
/// intermediate tensor only until its last reader has run.
///
/// A step reads a tensor from `given` where it is there, even if an earlier step computes it. So
/// with a context's intermediates given, each node runs on the inputs that it really got.
template <class N>
class Evaluation {
 public:
  /// Takes one tensor's elements: all that are selected, and perhaps others. `addend` is what
  /// `grad_req: add` added to the existing gradient.
  using Sink = std::function<void(Index element, const N& number, double addend)>;
  /// Gives the sink for a tensor that the step writes.
  using Sinks = std::function<Sink(TensorId)>;

  /// `dtypes` are those of `storage_dtypes`. The arguments must outlive this.
  Evaluation(const BoundInputs& inputs, const std::vector<DType>& dtypes,
             const Selection& selection, Phase phase);

  OnTie on_tie = {};
  LossMeter* loss = nullptr;  ///< For a run on one thread.

  /// Those that lead to the selection, in the order to run them.
  const std::vector<const Step*>& steps() const { return steps_; }

  /// `zero` carries the step's arithmetic. Throws BadInput for a computed index that is out of
  /// range.
  void run(const Step& step, const N& zero, const Sinks& sinks);
  /// On as many threads as there are `sinks`, each with its own. False where the screen ended, and
  /// so left elements out.
  bool run_in_parallel(const Step& step, const N& zero, std::span<const Sinks> sinks);

  /// The freedoms that have had a bearing on the steps run so far, allowed or not.
  Freedoms consulted() const { return consulted_; }

 private:
  /// What a step's computed indices and masks leave of its results.
  enum class Indices { certain, ambiguous, out_of_range };

  Indices check_indices(const Step& step, const N& zero) const;
  bool run_share(const Step& step, const N& zero, const Sinks& sinks, SliceTurns turns,
                 Indices indices);
  DType dtype_between_nodes(const Step& step, TensorId id);
  bool passes_rounding_on(const Step& step, TensorId id) const;
  void allow_tensor_cores(const Step& step, NodeArgs<N>& args) const;
  DType dtype_of_values(TensorId id) const;
  void call_reference(const Step& step, NodeArgs<N>& args,
                      const std::function<Writer<N>(TensorId)>& writer) const;
  Reader<N> reader(TensorId id, const Step& step, const NodeArgs<N>& args) const;
  void round_traced_operand(TensorId id, const Step& step, const NodeArgs<N>& args,
                            Reader<N>& reader) const;
  ReadError read_error(TensorId id, const Arithmetic& of_reader) const;
  const ElementSet* wanted_of(TensorId id) const;

  Index size(TensorId id) const { return element_count(program_.tensors[id].shape); }
  bool is_source(TensorId id) const { return std::ranges::count(sources_, id) > 0; }
  /// Whether later steps read what is computed for it, so that all of it is needed.
  bool is_kept(TensorId id) const { return last_reader_[id] != nullptr && !inputs_.given[id]; }

  const BoundInputs& inputs_;
  const Program& program_;
  const std::vector<DType>& dtypes_;
  const Selection& selection_;
  const ElementSet nothing_;
  Phase phase_;
  std::vector<TensorId> sources_;
  std::vector<const Step*> steps_;
  std::vector<const Step*> last_reader_;
  /// Traced tensors that some step only copies. They are rounded by each step that computes with
  /// them, so a value that goes through ten views is still stored once.
  std::vector<bool> is_rounded_when_read_;
  std::vector<std::unique_ptr<Column<N>>> columns_;
  std::mutex consulted_mutex_;
  Freedoms consulted_;
};

}  // namespace consistency::reference
