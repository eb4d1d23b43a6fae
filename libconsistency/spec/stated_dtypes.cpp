#include "libconsistency/spec/stated_dtypes.hpp"

#include "libconsistency/core/packing.hpp"

namespace consistency::spec {
namespace {

/// Null unless `object` is an object that has this key.
const Json* member_of(const Json* object, const std::string& key) {
  return object != nullptr ? object->option(key) : nullptr;
}

}  // namespace

std::optional<DType> stated_dtype(const Json& root, const std::string& tensor, bool any_byte) {
  if (const Json* const own = member_of(member_of(root.find("inputs"), tensor), "dtype")) {
    const std::optional<DType> dtype = parse_dtype(own->as_text());
    if (!dtype) own->expected("a dtype, such as f32, i8, u4 or e8m0");
    return dtype;
  }
  const Json* const contexts = root.find("contexts");
  for (std::size_t c = 0; contexts != nullptr && c < contexts->items.size(); ++c) {
    const Json* const name = member_of(contexts->items[c].option("dtypes"), tensor);
    const std::optional<DType> dtype = name != nullptr ? parse_dtype(name->literal) : std::nullopt;
    // Indices and masks have keys of their own.
    if (!dtype || dtype == DType::i64 || dtype == DType::boolean) continue;
    if (is_fixed_type(*dtype) || (any_byte && is_code(*dtype))) return dtype;
  }
  return {};
}

SharedTensor decoded(const SharedTensor& saved, std::optional<DType> dtype, const Place& place,
                     bool may_be_packed) {
  const bool is_of_codes = dtype && is_code(*dtype);
  if (saved->dtype() == DType::raw) {
    if (is_of_codes) return reinterpreted(*saved, *dtype);
    place.fail(
        R"(NumPy saved this as bytes, without saying which of ml_dtypes' types they are. Give the input a "dtype", such as "e4m3".)");
  }
  if (!is_of_codes || saved->dtype() != DType::u8) return saved;
  if (is_nibble(*dtype) && may_be_packed) return unpacked(*saved, *dtype);
  return is_float(*dtype) ? reinterpreted(*saved, *dtype) : saved;
}

}  // namespace consistency::spec
