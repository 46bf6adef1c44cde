#include "ops/self_test.h"

#include <atomic>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <utility>

#include "core/fork.h"
#include "core/interrupt.h"
#include "core/warn.h"
#include "gpu/context.h"
#include "ops/known_answers.h"

namespace planish {
namespace {

std::atomic<Families> started;
std::atomic<Families> passed;
std::atomic<Families> failed;

// The first failure that no caller has been told of. A test's thread must not call into Python.
std::atomic<const std::string*> untold;

std::atomic<int> running;
std::atomic<bool> is_exiting;

// Metal must not be torn down under a test, which stops at its next wait.
void stop_tests() {
  if (fork_generation() != 0) return;
  is_exiting = true;
  while (running > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void note_failure(Families families, const std::string& reason) {
  auto message = std::make_unique<std::string>(reason);
  const std::string* none = nullptr;
  if ((families & ~failed) != 0 && untold.compare_exchange_strong(none, message.get())) {
    std::ignore = message.release();
  }
  failed |= families;
}

void tell_of_failure() {
  const std::unique_ptr<const std::string> reason(untold.exchange(nullptr));
  if (!reason) return;
  warn("planish: device 'metal' " + *reason +
       ", so such work will stay on 'cpu'. Please report what 'python -m planish check' prints.");
}

void run_tests(Families families) {
  gpu::Context::of(Device::metal);
  // After the start, so that it runs before what Metal has registered.
  std::atexit(stop_tests);
  for (Families family = 1; family <= families; family *= 2) {
    if ((family & families) == 0) continue;
    if (const std::optional<std::string> fault = known_answer_fault(Device::metal, family)) {
      note_failure(family, "failed its self-test (" + *fault + ")");
      if (family == kElementFamily) return;  // which all work needs
    } else {
      passed |= family;
    }
  }
}

void start_tests(Families families) {
  const auto test = [families] {
    ++running;
    try {
      const SharedJobScope on_one_thread(is_exiting, true);
      if (!is_exiting) run_tests(families);
    } catch (const std::exception&) {  // there is no GPU, or the process is exiting
      failed |= families;
    }
    --running;
  };
  try {
    std::thread(test).detach();
  } catch (const std::system_error&) {
    failed |= families;
  }
}

}  // namespace

bool metal_is_trusted_with(Families families) {
  const Families untested = families & ~started.fetch_or(families);
  if (untested != 0) start_tests(untested);
  tell_of_failure();
  return (families & ~passed) == 0 && (families & failed) == 0;
}

// Both sets only grow. A failure counts, so that a caller comes back to be told of it.
int trust_version() { return passed + failed; }

void distrust_metal(Families families, const std::string& reason) {
  note_failure(families, "failed (" + reason + ")");
  tell_of_failure();
}

}  // namespace planish
