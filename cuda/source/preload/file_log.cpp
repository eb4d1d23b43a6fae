// Preloaded into a compiler and all that it starts, to log each file that they look for. A depfile
// is not enough: it leaves out libraries, and the places where a header was sought in vain.
//
// The log is $CONSISTENCY_FILE_LOG. An entry is a letter, a path and a NUL: 'r' for a file that was
// found, 'm' for one that was missing, and 'w' for one that was written.

#include <dlfcn.h>
#include <linux/fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

void log_use(int folder, const char* path, bool writes, bool is_found) {
  const char* const log = std::getenv("CONSISTENCY_FILE_LOG");
  if (log == nullptr || path == nullptr) return;
  const int callers_errno = errno;

  char entry[2 * PATH_MAX] = {writes ? 'w' : is_found ? 'r' : 'm'};
  std::size_t size = 1;
  if (folder != AT_FDCWD && path[0] != '/') {
    char link[32];
    std::snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
    if (const ssize_t length = readlink(link, entry + size, PATH_MAX - 2); length > 0)
      size += length;
    entry[size++] = '/';
  }
  size += strnlen(std::strncpy(entry + size, path, PATH_MAX - 1), PATH_MAX - 1) + 1;

  // A system call, since open() would come back here. One write, since processes share the log.
  const int file = syscall(SYS_openat, AT_FDCWD, log, O_WRONLY | O_APPEND | O_CLOEXEC);
  // A log that lacks an entry could let a stale kernel pass, so it is better to have none.
  if (write(file, entry, size) != static_cast<ssize_t>(size)) unlink(log);
  close(file);
  errno = callers_errno;
}

/// Calls the C library's own function of this name.
template <class Result, class... Arguments>
Result call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

int logged_open(int folder, const char* path, int flags, unsigned mode) {
  const int file = call<int>("openat64", folder, path, flags, mode);
  log_use(folder, path, (flags & O_ACCMODE) != O_RDONLY, file >= 0);
  return file;
}

void* logged_fopen(const char* path, const char* mode) {
  void* const file = call<void*>("fopen64", path, mode);
  log_use(AT_FDCWD, path, mode[0] != 'r', file != nullptr);
  return file;
}

/// g++ opens a system header by its real path, so only this call shows the links on the way.
char* logged_realpath(const char* path, char* resolved) {
  // dlsym may give an old version of realpath, which cannot allocate the result.
  char* const real = call<char*>("__realpath_chk", path, resolved, std::size_t{PATH_MAX});
  log_use(AT_FDCWD, path, false, real != nullptr);
  return real;
}

template <class Argument>
int logged_lookup(const char* name, const char* path, Argument argument) {
  const int status = call<int>(name, path, argument);
  log_use(AT_FDCWD, path, false, status == 0);
  return status;
}

}  // namespace

// Each gets its symbol from a label, because the system's headers declare these names already.
#define STAND_IN(Result, symbol, parameters, value)            \
  extern "C" Result stand_in_##symbol parameters asm(#symbol); \
  extern "C" Result stand_in_##symbol parameters { return value; }

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
// clang-format off
STAND_IN(int, open, (const char* path, int flags, unsigned mode), logged_open(AT_FDCWD, path, flags, mode))
STAND_IN(int, open64, (const char* path, int flags, unsigned mode), logged_open(AT_FDCWD, path, flags, mode))
STAND_IN(int, __open_2, (const char* path, int flags), logged_open(AT_FDCWD, path, flags, 0))
STAND_IN(int, __open64_2, (const char* path, int flags), logged_open(AT_FDCWD, path, flags, 0))
STAND_IN(int, openat, (int folder, const char* path, int flags, unsigned mode), logged_open(folder, path, flags, mode))
STAND_IN(int, openat64, (int folder, const char* path, int flags, unsigned mode), logged_open(folder, path, flags, mode))
STAND_IN(void*, fopen, (const char* path, const char* mode), logged_fopen(path, mode))
STAND_IN(void*, fopen64, (const char* path, const char* mode), logged_fopen(path, mode))
STAND_IN(int, stat, (const char* path, void* status), logged_lookup("stat", path, status))
STAND_IN(int, stat64, (const char* path, void* status), logged_lookup("stat64", path, status))
STAND_IN(int, access, (const char* path, int mode), logged_lookup("access", path, mode))
STAND_IN(char*, realpath, (const char* path, char* resolved), logged_realpath(path, resolved))
// clang-format on
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
