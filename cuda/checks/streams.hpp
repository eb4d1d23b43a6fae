#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace consistency::cuda::checks {

/// Which earlier work a device could still be running. The simulator does each launch and copy at
/// once, so this is all that is left of streams: a vector clock for each, for each event, and for
/// the host.
class Streams {
 public:
  using Id = std::uintptr_t;
  using Clock = std::map<Id, std::uint64_t>;

  /// The legacy default stream, which waits for every blocking one, as they wait for it.
  static constexpr Id legacy = 0;

  struct Range {
    std::uintptr_t address;
    std::size_t bytes;
    bool is_written;
  };

  /// A launch, whose accesses have times from `first_time` up to `last_time`, or else a copy.
  struct Work {
    /// Such as "cudaMemcpyAsync at k.cu:7". Finding the line is slow, so it waits until it is
    /// needed.
    std::function<std::string()> text;
    std::vector<Range> ranges = {};
    std::uint64_t first_time = 0, last_time = 0;
    Id stream = legacy;
    std::uint64_t number = 0;
  };

  Streams() { streams_[legacy] = {"the default stream", true}; }

  void create(Id id, std::string name, bool is_blocking);
  /// Its work goes on, so it is forgotten only once the host has waited for that.
  void destroy(Id id) { streams_.at(id).is_destroyed = id != legacy; }
  bool exists(Id id) const { return streams_.contains(id); }
  bool takes_work(Id id) const { return exists(id) && !streams_.at(id).is_destroyed; }
  const std::string& name_of(Id id) const { return streams_.at(id).name; }

  /// Adds work to a stream. `current` and `concurrent` then describe it.
  void enqueue(Id stream, Work work);
  Work& current() { return *current_; }
  /// The earlier work that nothing orders before the current one.
  const std::vector<const Work*>& concurrent() const { return concurrent_; }

  /// What an event that is recorded now stands for.
  Clock record(Id stream);
  void make_wait(Id stream, const Clock& event);
  void make_host_wait(const Clock& event);
  void synchronize_device();
  /// These addresses were freed, and may be given out again.
  void forget(std::uintptr_t address, std::size_t bytes);

 private:
  struct Stream {
    std::string name;
    bool is_blocking;
    bool is_destroyed = false;
    Clock clock = {};
    std::deque<Work> unfinished = {};
  };

  Stream& caught_up(Id id);

  std::map<Id, Stream> streams_;
  Clock host_;
  Work* current_ = nullptr;
  std::vector<const Work*> concurrent_;
};

}  // namespace consistency::cuda::checks
