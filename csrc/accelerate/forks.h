// Keeps OpenMP's threads usable across fork.
//
// GNU OpenMP keeps a pool of workers for each thread that has run a parallel loop. A forked child inherits
// the record of that pool but not the workers, so its next parallel loop waits for them forever. A program
// that forks gets by because one side happens to run only serial kernels. Ours are parallel where some of
// torch's are serial, such as a 1-D cumsum, so serving a call on either side could hang the child.
//
// The cure is to dismiss the workers just before each fork. Both processes start new ones when they need
// them. A process that loads this library only after it was forked has missed that, and avoids the pool.
#pragma once

#include <omp.h>
#include <pthread.h>
#include <unistd.h>

#include <exception>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

namespace gpuops::accelerate {
namespace forks {

inline std::string text_of(const std::filesystem::path& file) {
  return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
}

// The kernel's flags are the seventh field after the command's name. See proc_pid_stat(5).
inline bool was_forked_without_exec() {
  constexpr unsigned kForkNoExec = 0x40;
  const std::string stat = text_of("/proc/self/stat");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < 6; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return flags & kForkNoExec;
}

// A parent that never loaded OpenMP, such as a fork server, had no pool to pass on. If the parent runs
// another program, the one that forked us has ended, and nothing is known about it.
inline bool may_have_inherited_pool() {
  if (!was_forked_without_exec()) return false;
  const std::filesystem::path parent = "/proc/" + std::to_string(getppid());
  std::error_code unreadable;
  return !std::filesystem::equivalent(parent / "exe", "/proc/self/exe", unreadable) ||
         text_of(parent / "maps").find("libgomp") != std::string::npos;
}

inline bool main_pool_may_be_dead = may_have_inherited_pool();

// Only the thread that called fork lives on in the child, as its main thread.
inline bool own_pool_may_be_dead() { return main_pool_may_be_dead && gettid() == getpid(); }

inline thread_local bool forks_with_dead_pool = false;

inline void before_fork() {
  forks_with_dead_pool = own_pool_may_be_dead();
  if (!forks_with_dead_pool) omp_pause_resource_all(omp_pause_soft);  // It would wait for dead workers.
}

inline void in_child() { main_pool_may_be_dead = forks_with_dead_pool; }

inline const int registration = pthread_atfork(before_fork, nullptr, in_child);

}  // namespace forks

// Returns `work()`, whose parallel loops then never wait for workers that a fork left behind. OpenMP gives a
// nested loop new threads in place of its pool, so an outer region of one thread is enough.
template <class Work>
auto with_live_threads(const Work& work) {
  if (!forks::own_pool_may_be_dead()) return work();
  std::optional<decltype(work())> result;
  std::exception_ptr error;
#pragma omp parallel num_threads(1)
  try {
    result.emplace(work());
  } catch (...) {
    error = std::current_exception();  // An exception must not leave a parallel region.
  }
  if (error) std::rethrow_exception(error);
  return std::move(*result);
}

}  // namespace gpuops::accelerate
