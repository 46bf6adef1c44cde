#include "core/openmp.h"

#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <fstream>
#include <sstream>
#include <string>

#include "core/fork.h"

namespace planish::openmp {
namespace {

using Clock = std::chrono::steady_clock;

// A runtime may be loaded at any time, and a search that fails takes about a microsecond.
constexpr Clock::duration kSearchPeriod = std::chrono::milliseconds(50);

// GNU's entry points, which LLVM's and Intel's runtimes have too.
struct Runtime {
  void (*parallel)(void (*work)(void*), void* context, unsigned threads, unsigned flags);
  int (*max_threads)();
  int (*thread_index)();
  bool is_inherited;
};

// Also knows of a fork from before this library was loaded. Says yes when it cannot tell.
bool is_forked() {
  constexpr unsigned kForkedWithoutExec = 0x40;  // Linux's PF_FORKNOEXEC
  std::ifstream file("/proc/self/stat");
  std::string line;
  std::getline(file, line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < 6; ++field) fields >> skipped;  // from the state to the flags
  unsigned flags = 0;
  return !(fields >> flags) || (flags & kForkedWithoutExec) != 0;
}

template <class Function>
bool find(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr;
}

// Finds only one whose symbols are global, and not the private copies that many wheels carry.
const Runtime* loaded_runtime() {
  static constinit std::atomic<const Runtime*> found = nullptr;
  static constinit std::atomic<Clock::time_point> search_due{};
  if (found != nullptr) return found;
  const Clock::time_point now = Clock::now();
  if (now < search_due.load()) return nullptr;
  search_due = now + kSearchPeriod;

  Runtime runtime{};
  if (find(runtime.parallel, "GOMP_parallel") && find(runtime.max_threads, "omp_get_max_threads") &&
      find(runtime.thread_index, "omp_get_thread_num")) {
    runtime.is_inherited = is_forked();
    found = new Runtime(runtime);
  }
  return found;
}

}  // namespace

std::optional<int> team_size() {
  const Runtime* runtime = loaded_runtime();
  return runtime != nullptr ? std::optional(runtime->max_threads()) : std::nullopt;
}

bool has_team_of(int threads) {
  const Runtime* runtime = loaded_runtime();
  return runtime != nullptr && !runtime->is_inherited && fork_generation() == 0 &&
         threads <= runtime->max_threads();
}

void run_on_team(void (*work)(void* context, int thread_index), void* context) {
  const Runtime& runtime = *loaded_runtime();
  auto call = [&] { work(context, runtime.thread_index()); };
  // Always the whole team: GNU's runtime ends the threads that a smaller one leaves out.
  constexpr unsigned kWholeTeam = 0;
  runtime.parallel([](void* erased) { (*static_cast<decltype(call)*>(erased))(); }, &call,
                   kWholeTeam, 0);
}

}  // namespace planish::openmp
