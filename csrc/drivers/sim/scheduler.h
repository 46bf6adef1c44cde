// Runs threadgroups on one host thread. Each simulated thread is a fiber, which runs until it
// returns or reaches a barrier or a SIMD-group function.
#pragma once

#include <array>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "drivers/sim/checker.h"
#include "drivers/sim/fiber.h"
#include "drivers/sim/launch.h"
#include "drivers/sim/pages.h"
#include "drivers/sim/position.h"
#include "drivers/sim/traps.h"

namespace planish::sim {

class Scheduler {
 public:
  // What a module is configured with. Its functions act on the calling thread's scheduler.
  static const shader_abi::Runtime kRuntime;

  // A checked module needs a checker.
  explicit Scheduler(const Launch& launch, Checker* checker = nullptr);
  ~Scheduler();
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // Throws KernelError, or what the checker or the interrupt check does.
  void run_group(int64_t index);

 private:
  enum class State : uint8_t { ready, at_lane_call, at_barrier, yielded, returned };

  struct Fiber {
    Context context;
    std::byte* stack;  // null until it starts, and once it has returned
    State state;
    int line;
    int fences;
    const void* offer;  // what it passed to a SIMD-group function
    size_t offer_bytes;
    std::array<unsigned, 3> local;
    shader_abi::Trail trail;
    Position position;

    // The library's own shaders keep their lanes together, and have only lines to go by.
    bool is_before(const Fiber& other) const {
      return position == other.position ? line < other.line : position < other.position;
    }
    bool is_with(const Fiber& other) const {
      return state == other.state && line == other.line && position == other.position;
    }
  };

  // Kept between dispatches. Only the top few pages of each stack are ever touched.
  struct Workspace {
    std::vector<Fiber> fibers{gpu::kMaxThreadsPerGroup};
    std::vector<std::unique_ptr<Pages>> stacks;  // each holds a SIMD-group's worth
  };

  struct Variable {
    const void* identity;
    std::shared_ptr<void> owner;
    void* memory;
    size_t bytes;
  };

  void place_threads(int64_t group_index);
  void run_threads();
  void run_to_barrier();
  void select_simdgroup(size_t first);
  uint32_t lanes_in(State state) const;
  void start_simdgroup(size_t first);
  bool resume_simdgroup(size_t first);
  void run_ready_lanes();
  bool release_lanes();
  bool release_barrier();
  void attend_to_interrupts();
  void report(Fault fault);
  Deed deed_of(const Fiber& fiber) const;
  std::byte* stack_top(size_t index);
  Context next_context();
  void* threadgroup_variable(const void* identity, size_t bytes, size_t element_bytes,
                             std::string_view name);

  // These run on a fiber.
  static void start_fiber();
  void suspend(State state, int fences, int line);
  const shader_abi::Exchange* gather(const void* value, size_t bytes, int fences, int line);
  void yield();
  void poll();
  static void print(const char* format, ...);
  void check_access(const void* address, size_t bytes, unsigned alignment, bool writes);
  void check_atomic(const unsigned* address, bool reads, bool writes);
  bool is_in_module(const void* address);
  template <class Work>
  static auto guarded(const Work& work);

  static inline thread_local Scheduler* current_ = nullptr;
  static inline thread_local std::unique_ptr<Workspace> idle_workspace_;

  const Launch& launch_;
  Checker* const checker_;
  std::optional<FlushSubnormals> flush_;
  std::unique_ptr<Workspace> workspace_;
  std::vector<void*> arguments_;
  std::vector<Variable> variables_;
  shader_abi::Thread thread_{};  // of the one that is starting
  std::span<Fiber> fibers_;
  std::vector<std::byte*> idle_stacks_;
  size_t stacks_taken_ = 0;
  std::span<Fiber> simdgroup_;
  uint32_t ready_lanes_ = 0;
  Fiber* running_ = nullptr;
  Context home_ = nullptr;
  sigjmp_buf landing_{};
  std::exception_ptr failure_;
  bool is_polling_ = false;   // the running fiber has come home only for that
  bool used_atomic_ = false;  // since the last poll
  bool has_yielded_ = false;  // since the last barrier
  unsigned waits_ = 0;
  shader_abi::Exchange exchange_{};
  int64_t group_ = 0;
  uintptr_t module_end_;  // of the part that is known to be the module's
};

}  // namespace planish::sim
