#include "core/trace.h"

#include <atomic>
#include <utility>

#include "planish/runtime.h"

namespace planish {
namespace {

// Spares untraced programs the look-up of thread-local state.
std::atomic<int> live_traces = 0;

struct ThreadTraces {
  // Weak, so that traces may end in any order and on any thread.
  std::vector<std::weak_ptr<std::vector<TracedCall>>> logs;
  TracedCall call;
  int depth = 0;
};

thread_local ThreadTraces traces;

bool recording() { return live_traces > 0 && traces.depth > 0; }

}  // namespace

Trace::Trace() : calls_(std::make_shared<std::vector<TracedCall>>()) {
  std::erase_if(traces.logs, [](const auto& log) { return log.expired(); });
  traces.logs.push_back(calls_);
  ++live_traces;
}

Trace::~Trace() { --live_traces; }

CallRecord::CallRecord(std::string_view operation, Device device) : traced_(live_traces > 0) {
  if (traced_ && traces.depth++ == 0) traces.call = {std::string(operation), device, {}, {}};
}

CallRecord::~CallRecord() {
  if (!traced_ || --traces.depth > 0) return;
  for (const auto& weak_log : traces.logs) {
    if (const auto log = weak_log.lock()) log->push_back(traces.call);
  }
}

Untraced::Untraced() : depth_(std::exchange(traces.depth, 0)) {}
Untraced::~Untraced() { traces.depth = depth_; }

void trace_algorithm(std::string_view name) {
  if (!recording()) return;
  std::string& algorithm = traces.call.algorithm;
  if (!algorithm.empty()) algorithm += '+';
  algorithm += name;
}

void trace_dispatch(std::string_view entry_point) {
  if (recording()) traces.call.dispatches.emplace_back(entry_point);
}

}  // namespace planish
