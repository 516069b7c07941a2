#include "ir/support/file_watch.h"

#include <unistd.h>

#include <csignal>
#include <mutex>
#include <vector>

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

struct WatchList {
  /// Nothing faults while it holds this, so the handler of a fault may take it.
  std::mutex mutex;
  std::vector<const FileWatch*> watches;
  int exit_status = 1;
  struct sigaction earlier_bus{};
  struct sigaction earlier_segv{};
};

WatchList& watch_list() {
  // Never destroyed, since a model may be a static object too.
  static auto* const list = new WatchList;
  return *list;
}

}  // namespace

FileWatch::FileWatch(int file, const struct stat& status, const std::string& path)
    : file_(file),
      status_(status),
      error_line_(fmt::format("error: {}: {}\n", path == "-" ? "standard input" : escaped(path),
                              complaint)) {
  const std::scoped_lock lock(watch_list().mutex);
  watch_list().watches.push_back(this);
}

FileWatch::~FileWatch() {
  const std::scoped_lock lock(watch_list().mutex);
  std::erase(watch_list().watches, this);
}

bool FileWatch::has_changed() const {
  struct stat now{};
  return fstat(file_, &now) != 0 || now.st_size != status_.st_size ||
         now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec;
}

void FileWatch::exit_on_faults(int exit_status) {
  WatchList& list = watch_list();
  list.exit_status = exit_status;
  struct sigaction action{};
  action.sa_handler = on_fault;
  sigaction(SIGBUS, &action, &list.earlier_bus);
  sigaction(SIGSEGV, &action, &list.earlier_segv);
}

void FileWatch::on_fault(int signal) {
  WatchList& list = watch_list();
  const std::scoped_lock lock(list.mutex);
  for (const FileWatch* watch : list.watches) {
    if (!watch->has_changed()) continue;
    std::ignore = write(STDERR_FILENO, watch->error_line_.data(), watch->error_line_.size());
    _exit(list.exit_status);
  }
  // The fault has another cause, and takes the course that it would have.
  sigaction(signal, signal == SIGBUS ? &list.earlier_bus : &list.earlier_segv, nullptr);
  std::ignore = raise(signal);
}

}  // namespace shaper
