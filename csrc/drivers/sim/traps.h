// Keeps a user's kernel from killing the process.
#pragma once

#include <setjmp.h>  // NOLINT(modernize-deprecated-headers): <csetjmp> lacks sigjmp_buf

namespace planish::sim {

// While any lives, the signals of a crash come to us first. Those that are not a kernel's go on to
// the handlers that were there before.
class Traps {
 public:
  Traps();
  ~Traps();
  Traps(const Traps&) = delete;
  Traps& operator=(const Traps&) = delete;

  // Gives this thread a stack to handle signals on, since a kernel may have run out of its own.
  static void prepare_thread();

  // Where a crash on this thread jumps to, or null while it is not running a kernel. An integer
  // division that traps is skipped instead: on a GPU it gives some value, and the kernel goes on.
  static void land_at(sigjmp_buf* landing);
};

}  // namespace planish::sim
