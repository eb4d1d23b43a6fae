#include "libconsistency/spec/files.hpp"

#include <fmt/format.h>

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

std::string Files::key_of(const Json& path, const std::string& name) {
  const Names held = names(path);
  std::string key = held == Names{""} ? "" : name;
  if (!contains(held, key)) {
    path.fail(fmt::format("{} holds no tensor \"{}\". {}", path.literal, name,
                          held.empty() ? "It holds none at all." : suggest(name, held)));
  }
  return key;
}

SharedTensor Files::read(const Json& path, const std::string& name) {
  const std::string key = key_of(path, name);
  Opened& opened = open(path);
  SharedTensor& tensor = opened.tensors[key];
  if (!tensor) {
    tensor = placing_errors(path, [&] { return opened.file->read(key, memory_left_); });
    memory_left_ -= tensor->view().bytes();
  }
  return tensor;
}

Shape Files::shape(const Json& path, const std::string& name) {
  const std::string key = key_of(path, name);
  return placing_errors(path, [&] { return open(path).file->shape(key); });
}

SharedTensor Files::read(const Json& path, const std::string& name, const Shape& expected) {
  if (const Shape found = shape(path, name); found != expected) {
    path.fail(fmt::format("{} in {} has shape {}, but it must be {}.", name, path.literal,
                          shape_text(found), shape_text(expected)));
  }
  return read(path, name);
}

void Files::count_copy(const Json& path, std::uint64_t bytes) {
  if (bytes > memory_left_) {
    path.fail(
        "these tensors, in each case's dtype, pass the memory limit. Use smaller "
        "tensors or fewer cases, or raise --max-memory.");
  }
  memory_left_ -= bytes;
}

}  // namespace consistency::spec
