// Lets planish run its loops on the program's own threads, so that two pools do not fight for
// cores.
#pragma once

#include <functional>

#include "planish/export.h"

namespace planish {

struct HostPool {
  // The most tasks that one loop submits. The calling thread works too.
  int threads;

  // Queues a task, which never throws. A loop waits only for those that have begun, so a task may
  // begin late or never, and the caller may be one of the pool's threads.
  std::function<void(std::function<void()> task)> submit;
};

// While one lives, the calls of the thread that made it use this pool, within get_num_threads().
// Scopes may nest.
class PLANISH_API HostPoolScope {
 public:
  explicit HostPoolScope(HostPool pool);
  ~HostPoolScope();
  HostPoolScope(const HostPoolScope&) = delete;
  HostPoolScope& operator=(const HostPoolScope&) = delete;

 private:
  HostPool pool_;
  const HostPool* outer_;
};

}  // namespace planish
