#include "libconsistency/spec/paths.hpp"

namespace consistency::spec {
namespace {

void rewrite_each(Json* paths, const PathRewrite& rewrite) {
  if (paths == nullptr) return;
  for (Json& item : paths->items) rewrite_each(&item, rewrite);
  if (paths->is(Json::Kind::text)) paths->literal = rewrite(paths->literal).string();
}

void rewrite_scripts(Json& entry, const PathRewrite& rewrite) {
  if (entry.is(Json::Kind::text) && entry.literal.find(".py:") != std::string::npos) {
    const std::size_t colon = entry.literal.rfind(':');
    entry.literal.replace(0, colon, rewrite(entry.literal.substr(0, colon)).string());
  }
  for (Json& member : entry.items) {
    if (contains({"call", "forward", "backward", "setup"}, member.key))
      rewrite_scripts(member, rewrite);
  }
}

}  // namespace

void rewrite_paths(Json& entry, const PathRewrite& rewrite) {
  if (!entry.is(Json::Kind::object)) return;
  rewrite_each(entry.find("file"), rewrite);
  rewrite_each(entry.find("include"), rewrite);
  if (Json* const python = entry.find("python");
      python != nullptr && python->literal.find('/') != std::string::npos)
    rewrite_each(python, rewrite);
  rewrite_scripts(entry, rewrite);
}

}  // namespace consistency::spec
