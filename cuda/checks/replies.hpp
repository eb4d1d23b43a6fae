#pragma once

#include "libconsistency/core/error.hpp"
#include "libconsistency/core/text.hpp"

// What a worker tells the main program of a simulated call.
namespace consistency::cuda::checks {

[[noreturn]] void end_with_fault(int socket, const KernelFault& fault);
/// With `ends` false, the worker goes on.
std::string refusal_reply(const std::string& reason, bool ends);
[[noreturn]] void end_with_refusal(int socket, const std::string& reason);

/// The reply to a call that went well. Empty if there is nothing to say.
std::string notes_reply(const Names& notes, bool took_fast_math);
/// That reply with one more note, unless the note is empty.
std::string with_note(const std::string& reply, const std::string& note);

/// The reply to a call that the kernel ended by an exception or a status.
std::string declined_reply(const std::string& reason);

}  // namespace consistency::cuda::checks
