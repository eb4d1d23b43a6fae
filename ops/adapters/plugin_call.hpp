#pragma once

#include <consistency/plugin.h>

#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

// What the plug-ins for vendors' libraries share.
namespace consistency::adapters {

using Sizes = std::vector<std::int64_t>;

struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void need(bool condition, const std::string& otherwise) {
  if (!condition) throw Unsupported(otherwise);
}

inline std::int64_t product(Sizes::const_iterator first, Sizes::const_iterator last) {
  return std::accumulate(first, last, std::int64_t{1}, std::multiplies());
}

inline Sizes dense_strides(const Sizes& shape) {
  Sizes strides(shape.size());
  for (auto axis = shape.begin(); axis != shape.end(); ++axis)
    strides[axis - shape.begin()] = product(axis + 1, shape.end());
  return strides;
}

class PluginCall {
 public:
  explicit PluginCall(const ConsistencyCall* call) : call_(call) {}

  std::string op() const { return call_->op; }
  bool is_backward() const { return has("output.grad"); }
  bool has(const std::string& name) const {
    return consistency_tensor(call_, name.c_str()) != nullptr;
  }
  const ConsistencyTensor& tensor(const std::string& name) const {
    return *consistency_tensor(call_, name.c_str());
  }

  Sizes shape(const std::string& name) const {
    const DLTensor& own = tensor(name).tensor;
    return {own.shape, own.shape + own.ndim};
  }

  bool is_set(const char* name) const { return consistency_attribute(call_, name) != nullptr; }
  double real(const char* name) const { return consistency_attribute(call_, name)->numbers[0]; }
  bool flag(const char* name) const { return real(name) != 0; }
  std::string text(const char* name) const { return consistency_attribute(call_, name)->text; }

  Sizes integers(const char* name) const {
    const ConsistencyAttribute& attribute = *consistency_attribute(call_, name);
    return {attribute.numbers, attribute.numbers + attribute.count};
  }

  /// Counted from the front.
  std::int64_t axis(const char* name, const std::string& of = "data") const {
    const std::int64_t rank = std::max(tensor(of).tensor.ndim, 1);
    return (integers(name)[0] + rank) % rank;
  }

  /// The data's shape, with size 1 on the axes that "dim" lists.
  Sizes reduced_shape() const {
    Sizes kept = shape("data");
    const Sizes axes = is_set("dim") ? integers("dim") : Sizes();
    if (axes.empty() || kept.empty()) {
      kept.assign(kept.size(), 1);
      return kept;
    }
    for (const std::int64_t listed : axes) kept[(listed + kept.size()) % kept.size()] = 1;
    return kept;
  }

  /// Runs the operator's entry in `table` on a `Session`, and turns exceptions into a status.
  template <class Session>
  int dispatch(const std::map<std::string, void (*)(Session&)>& table) const {
    try {
      need(table.contains(op()), "it runs only single operators, and has no " + op());
      for (std::int32_t t = 0; t < call_->tensor_count; ++t) {
        const Sizes sizes = shape(call_->tensors[t].name);
        need(product(sizes.begin(), sizes.end()) > 0, "it takes no empty tensors");
      }
      Session session(*this);
      table.at(op())(session);
      return CONSISTENCY_OK;
    } catch (const std::exception& error) {
      std::snprintf(call_->message, call_->message_size, "%s", error.what());
      return dynamic_cast<const Unsupported*>(&error) != nullptr ? CONSISTENCY_UNSUPPORTED
                                                                 : CONSISTENCY_FAILED;
    }
  }

 private:
  const ConsistencyCall* call_;
};

}  // namespace consistency::adapters
