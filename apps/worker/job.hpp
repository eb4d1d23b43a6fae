#pragma once

#include <consistency/plugin.h>

#include <deque>
#include <span>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/io/json.hpp"

namespace consistency::worker {

/// One request, read once however often it is made.
class Job {
 public:
  struct Tensor {
    std::string name;
    DType dtype;
    Shape shape;
    Shape strides;
    std::size_t start;  ///< In bytes, of the memory that it lies in,
    std::size_t bytes;  ///< which is this long,
    std::size_t lead;   ///< with this much before its first element.
    bool adds;
  };

  explicit Job(std::string_view request);

  /// `addresses` are those of each tensor's first element. Valid until the next call of this.
  ConsistencyCall call(std::span<std::byte* const> addresses, DLDeviceType device,
                       std::span<char> message);

  std::string action;
  std::string symbol;  ///< Empty for the usual one.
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
