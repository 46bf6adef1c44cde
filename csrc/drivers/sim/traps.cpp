#include "drivers/sim/traps.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <optional>

#include "core/fork.h"
#include "drivers/sim/pages.h"

namespace planish::sim {
namespace {

constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
constexpr size_t kSignalStackBytes = 128 << 10;

// Under tables_mutex().
int users = 0;
std::array<struct sigaction, kSignals.size()> earlier_actions;

thread_local sigjmp_buf* landing_place = nullptr;

#if defined(__x86_64__) && defined(__linux__)

// `div` and `idiv` are prefixes, F6 or F7, and an operand. Leaving the dividend as the quotient,
// with no remainder, is right for INT_MIN / -1.
bool skip_division(void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  while (*code == 0x66 || (*code & 0xf0) == 0x40) ++code;
  if (*code != 0xf6 && *code != 0xf7) return false;
  if (*code == 0xf7) registers[REG_RDX] = 0;

  const int mode = code[1] >> 6;
  const bool has_index_byte = mode != 3 && (code[1] & 7) == 4;
  const int base = code[has_index_byte ? 2 : 1] & 7;
  const int displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
  registers[REG_RIP] = reinterpret_cast<greg_t>(code + 2 + int{has_index_byte} + displacement);
  return true;
}

#else

// A division does not trap on ARM.
bool skip_division(void* /*context*/) { return false; }

#endif

void handle(int signal, siginfo_t* info, void* context) {
  if (sigjmp_buf* landing = landing_place) {
    if (signal == SIGFPE && skip_division(context)) return;
    siglongjmp(*landing, 1);
  }
  const struct sigaction& earlier =
      earlier_actions[std::ranges::find(kSignals, signal) - kSignals.begin()];
  if ((earlier.sa_flags & SA_SIGINFO) != 0) return earlier.sa_sigaction(signal, info, context);
  sigaction(signal, &earlier, nullptr);
  raise(signal);
}

class SignalStack {
 public:
  SignalStack() {
    stack_t stack{};
    if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
    stack.ss_sp = pages_.emplace(kSignalStackBytes).data();
    stack.ss_size = kSignalStackBytes;
    stack.ss_flags = 0;
    sigaltstack(&stack, nullptr);
  }

  ~SignalStack() {
    stack_t stack{};
    if (!pages_ || sigaltstack(nullptr, &stack) != 0 || stack.ss_sp != pages_->data()) return;
    stack.ss_flags = SS_DISABLE;
    sigaltstack(&stack, nullptr);
  }

 private:
  std::optional<Pages> pages_;
};

}  // namespace

// The signal stays unblocked, so that a jump out of the handler has no mask to restore.
Traps::Traps() {
  const std::scoped_lock lock(tables_mutex());
  if (users++ > 0) return;
  struct sigaction action{};
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &earlier_actions[i]);
}

Traps::~Traps() {
  const std::scoped_lock lock(tables_mutex());
  if (--users > 0) return;
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_actions[i], nullptr);
}

void Traps::prepare_thread() { static thread_local const SignalStack stack; }

void Traps::land_at(sigjmp_buf* landing) { landing_place = landing; }

}  // namespace planish::sim
