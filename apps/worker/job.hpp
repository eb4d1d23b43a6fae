#pragma once

#include <consistency/plugin.h>

#include <deque>
#include <span>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/io/json.hpp"

namespace consistency::worker {

/// One request from the main program, parsed into the form that a plug-in takes. The worker keeps
/// it, since the same request comes again for each seed.
class Job {
 public:
  struct Tensor {
    std::string name;
    DType dtype;
    Shape shape;
    Shape strides;
    std::size_t start;  ///< The offset of its block in the shared memory, in bytes.
    std::size_t bytes;  ///< The length of that block.
    std::size_t lead;   ///< The bytes in that block before the first element.
    bool adds;
  };

  explicit Job(std::string_view request);

  /// The plug-in's argument. `addresses` point to each tensor's first element. The result is valid
  /// until the next `call`.
  ConsistencyCall call(std::span<std::byte* const> addresses, DLDeviceType device,
                       std::span<char> message);

  std::string action;
  std::string symbol;  ///< The function to call. Empty for the default name.
  bool takes_stream = false;
  std::size_t bytes;
  std::vector<Tensor> tensors;

 private:
  void add_attribute(const Json& value);

  Json request_;
  std::deque<std::vector<double>> numbers_;
  std::vector<ConsistencyAttribute> attributes_;
  std::vector<ConsistencyTensor> borrowed_;
};

}  // namespace consistency::worker
