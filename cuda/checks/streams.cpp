#include "cuda/checks/streams.hpp"

#include <algorithm>

namespace consistency::cuda::checks {
namespace {

void advance(Streams::Clock& clock, const Streams::Clock& other) {
  for (const auto& [id, number] : other) clock[id] = std::max(clock[id], number);
}

}  // namespace

void Streams::create(Id id, std::string name, bool is_blocking) {
  streams_.try_emplace(id, Stream{std::move(name), is_blocking});
}

Streams::Stream& Streams::caught_up(Id id) {
  Stream& own = streams_.at(id);
  std::erase_if(own.clock, [&](const auto& entry) { return !exists(entry.first); });
  advance(own.clock, host_);
  for (const auto& [other_id, other] : streams_) {
    if (id == legacy ? other.is_blocking : own.is_blocking && other_id == legacy)
      advance(own.clock, other.clock);
  }
  return own;
}

void Streams::enqueue(Id stream, Work work) {
  Stream& own = caught_up(stream);
  constexpr std::size_t most_kept = 1024;
  if (own.unfinished.size() == most_kept) own.unfinished.pop_front();
  work.stream = stream;
  work.number = ++own.clock[stream];
  current_ = &own.unfinished.emplace_back(std::move(work));

  concurrent_.clear();
  for (const auto& [id, other] : streams_) {
    for (auto earlier = other.unfinished.rbegin();
         earlier != other.unfinished.rend() && earlier->number > own.clock[id]; ++earlier)
      concurrent_.push_back(&*earlier);
  }
}

Streams::Clock Streams::record(Id stream) { return caught_up(stream).clock; }

void Streams::make_wait(Id stream, const Clock& event) {
  advance(streams_.at(stream).clock, event);
}

void Streams::make_host_wait(const Clock& event) {
  advance(host_, event);
  concurrent_.clear();
  for (auto& [id, stream] : streams_) {
    while (!stream.unfinished.empty() && stream.unfinished.front().number <= host_[id])
      stream.unfinished.pop_front();
  }
  std::erase_if(streams_, [](const auto& entry) {
    return entry.second.is_destroyed && entry.second.unfinished.empty();
  });
  std::erase_if(host_, [&](const auto& entry) { return !exists(entry.first); });
}

void Streams::synchronize_device() {
  Clock all;
  for (const auto& [id, stream] : streams_) advance(all, stream.clock);
  make_host_wait(all);
}

void Streams::forget(std::uintptr_t address, std::size_t bytes) {
  for (auto& [id, stream] : streams_) {
    for (Work& work : stream.unfinished)
      std::erase_if(work.ranges,
                    [&](const Range& range) { return range.address - address < bytes; });
  }
}

}  // namespace consistency::cuda::checks
