#include "libconsistency/spec/files.hpp"

#include <fmt/core.h>

#include "libconsistency/core/error.hpp"

namespace consistency::spec {
namespace {

template <class Read>
auto placing_errors(const Json& path, Read read) {
  try {
    return read();
  } catch (const BadInput& error) {
    path.fail(error.what());
  }
}

}  // namespace

Files::Opened& Files::open(const Json& path) {
  Opened& opened = opened_[path.as_text()];
  if (!opened.file)
    opened.file = placing_errors(path, [&] { return TensorFile::open(folder_ / path.literal); });
  return opened;
}

Names Files::names(const Json& path) {
  const TensorFile& file = *open(path).file;
  return placing_errors(path, [&] { return file.names(); });
}

Names Files::unread(const Json& path) {
  Names held = names(path);
  std::erase_if(held, [&](const std::string& name) { return open(path).tensors.contains(name); });
  return held;
}

SharedTensor Files::read(const Json& path, const std::string& name) {
  const Names held = names(path);
  const std::string key = held == Names{""} ? "" : name;
  if (!contains(held, key)) {
    path.fail(fmt::format("{} holds no tensor \"{}\". {}", path.literal, name,
                          held.empty() ? "It holds none at all." : suggest(name, held)));
  }
  Opened& opened = open(path);
  SharedTensor& tensor = opened.tensors[key];
  if (!tensor) tensor = placing_errors(path, [&] { return opened.file->read(key); });
  return tensor;
}

SharedTensor Files::read(const Json& path, const std::string& name, const Shape& shape) {
  SharedTensor tensor = read(path, name);
  if (tensor->shape() != shape) {
    path.fail(fmt::format("{} in {} has shape {}, but it must be {}.", name, path.literal,
                          shape_text(tensor->shape()), shape_text(shape)));
  }
  return tensor;
}

}  // namespace consistency::spec
