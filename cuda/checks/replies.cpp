#include "cuda/checks/replies.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "libconsistency/external/wire.hpp"

namespace consistency::cuda::checks {
namespace {

std::string text_of(const nlohmann::json& reply) {
  return reply.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

[[noreturn]] void end_with(int socket, const std::string& reply) {
  std::fflush(nullptr);
  external::send_message(socket, reply);
  _exit(1);
}

}  // namespace

void end_with_fault(int socket, const KernelFault& fault) {
  end_with(socket, text_of({{"failure", fault.what()},
                            {"guard", fault.guard},
                            {"tensor", fault.tensor},
                            {"location", fault.location}}));
}

std::string refusal_reply(const std::string& reason, bool ends) {
  nlohmann::json reply{{"refusal", reason}};
  if (ends) reply["ends"] = true;
  return text_of(reply);
}

void end_with_refusal(int socket, const std::string& reason) {
  end_with(socket, refusal_reply(reason, true));
}

std::string notes_reply(const Names& notes, bool took_fast_math) {
  if (notes.empty() && !took_fast_math) return "";
  return text_of({{"notes", notes}, {"took_fast_math", took_fast_math}});
}

std::string with_note(const std::string& reply, const std::string& note) {
  if (note.empty()) return reply;
  nlohmann::json longer = nlohmann::json::parse(reply.empty() ? "{}" : reply);
  longer["notes"].push_back(note);
  return text_of(longer);
}

std::string declined_reply(const std::string& reason) { return text_of({{"declined", reason}}); }

}  // namespace consistency::cuda::checks
