// Groups are first shared among workers. That run stands if it finds nothing, and no two groups
// touch the same writable memory. Otherwise one worker runs them all again, in order.
#include "drivers/sim/checked_dispatch.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "core/fail.h"
#include "core/parallel.h"
#include "drivers/sim/fault_report.h"
#include "drivers/sim/scheduler.h"

namespace planish::sim {
namespace {

// A worker takes about this many threads at a time, which is also the fewest worth waking it for.
constexpr int64_t kThreadsAtOnce = 2048;
constexpr double kWorkerNanoseconds = 1e6;

// Few kernels split a word among threads, unless their elements are narrower.
constexpr size_t kUsualCellBytes = 4;

// Parameters that are given one buffer share one of these.
struct Buffer {
  Region region;
  std::byte* source;
  bool is_writable;
  const Observer::Blank* blank = nullptr;
};

struct Layout {
  std::vector<Buffer> buffers;
  std::vector<std::pair<size_t, size_t>> buffer_of_parameter;
  size_t longest = 0;
};

Layout lay_out(const Launch& launch, std::span<const gpu::Argument> arguments) {
  Layout layout;
  const std::vector<msl::Parameter>& parameters = launch.module.entry.parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].kind != msl::Parameter::Kind::buffer) continue;
    const auto& [whole, bytes, view] = arguments[parameters[i].index];
    Buffer buffer{{parameters[i].name, launch.module.element_bytes[i],
                   whole != nullptr ? whole->used : bytes.size()},
                  static_cast<std::byte*>(launch.arguments[i]),
                  !parameters[i].read_only};
    if (view != nullptr) {
      buffer.region = {view->name, view->element_bytes, view->last - view->first,
                       view->origin - int64_t(view->first)};
      buffer.source += view->first;
    }
    if (launch.observer != nullptr && launch.observer->blank_outputs.contains(buffer.region.name))
      buffer.blank = &launch.observer->blank_outputs.at(buffer.region.name);
    const auto same = std::ranges::find(layout.buffers, buffer.source, &Buffer::source);
    const size_t index = view != nullptr ? layout.buffers.size() : same - layout.buffers.begin();
    if (index == layout.buffers.size()) layout.buffers.push_back(buffer);
    layout.buffers[index].is_writable |= buffer.is_writable;
    layout.buffer_of_parameter.emplace_back(i, index);
    layout.longest = std::max(layout.longest, buffer.region.bytes);
  }
  return layout;
}

void repeat(std::span<const std::byte> element, std::span<std::byte> memory) {
  if (memory.empty()) return;
  std::ranges::copy(element, memory.begin());
  for (size_t done = element.size(); done < memory.size(); done *= 2)
    std::memcpy(memory.data() + done, memory.data(), std::min(done, memory.size() - done));
}

// One run of the kernel, on copies of its buffers.
class Run {
 public:
  Run(const Launch& launch, const Layout& layout, int64_t workers)
      : launch_(launch), layout_(layout), workers_(workers), space_(layout.longest, workers) {
    for (const Buffer& buffer : layout.buffers) copy_in(buffer);
    for (const auto& [parameter, index] : layout.buffer_of_parameter) {
      void*& argument = launch_.arguments[parameter];
      argument = regions_[index].start +
                 (static_cast<std::byte*>(argument) - layout.buffers[index].source);
    }
  }

  // Throws NeedsOneWorker.
  void share() const {
    const int64_t groups_at_once = kThreadsAtOnce / launch_.threads_in_group();
    std::atomic<int64_t> next = 0;
    parallel_for(workers_, kWorkerNanoseconds, [&](int64_t worker, int64_t /*end*/) {
      Checker checker(launch_.module, space_, regions_, worker, nullptr);
      Scheduler scheduler(launch_, &checker);
      for (int64_t first; (first = next.fetch_add(groups_at_once)) < launch_.groups();) {
        const int64_t end = std::min(first + groups_at_once, launch_.groups());
        for (int64_t group = first; group < end; ++group) scheduler.run_group(group);
      }
    });
  }

  void run_in_order(FaultLog& log) const {
    Checker checker(launch_.module, space_, regions_, 0, &log);
    Scheduler scheduler(launch_, &checker);
    for (int64_t group = 0; group < launch_.groups(); ++group) {
      try {
        scheduler.run_group(group);
      } catch (const GroupEnded&) {
        continue;
      } catch (const LaunchEnded&) {
        return;
      }
    }
  }

  // The histories go first, since they are most of the memory.
  void copy_out() {
    for (size_t i = 0; i < regions_.size(); ++i) {
      if (regions_[i].first_blank_read) warn_if_unwritten(regions_[i]);
      regions_[i].history.reset();
    }
    for (size_t i = 0; i < regions_.size(); ++i) {
      const Buffer& buffer = layout_.buffers[i];
      if (buffer.is_writable) std::memcpy(buffer.source, regions_[i].start, regions_[i].bytes);
    }
  }

 private:
  void copy_in(const Buffer& buffer) {
    Region region = buffer.region;
    // A view keeps the alignment that it has in its buffer.
    const size_t skew = reinterpret_cast<uintptr_t>(buffer.source) % 16;
    region.start = space_.place(regions_.size(), region.bytes + skew) + skew;
    if (buffer.blank != nullptr) {
      repeat(buffer.blank->element, {region.start, region.bytes});
      if (buffer.blank->is_poison) region.first_blank_read = std::make_shared<size_t>(region.bytes);
    } else {
      std::memcpy(region.start, buffer.source, region.bytes);
    }
    if (buffer.is_writable) {
      const size_t cell_bytes = std::min(std::bit_floor(region.element_bytes), kUsualCellBytes);
      region.history = std::make_shared<History>(region.bytes, shader_abi::kFenceDevice, cell_bytes,
                                                 workers_ > 1);
    }
    regions_.push_back(std::move(region));
  }

  void warn_if_unwritten(const Region& region) const {
    const size_t count = region.bytes / region.element_bytes;
    const History& history = *region.history;
    size_t unwritten = 0;
    size_t first = count;
    for (size_t i = count; i-- > 0;) {
      if (history.was_written(i * region.element_bytes)) continue;
      ++unwritten;
      first = i;
    }
    if (unwritten > 0) launch_.observer->warn_of_unwritten(region.name, unwritten, count, first);
    if (*region.first_blank_read == region.bytes) return;
    launch_.observer->warnings.push_back(
        concatenate(region.name, "[", *region.first_blank_read / region.element_bytes,
                    "] is read, or added to, before anything has written it. Give an init_value"));
  }

  Launch launch_;
  const Layout& layout_;
  int64_t workers_;
  AddressSpace space_;
  std::vector<Region> regions_;  // by slot
};

void report(const FaultLog& log, const Launch& launch) {
  std::vector<std::string> failures;
  for (const FaultLog::Entry& entry : log.entries()) {
    const KernelFault fault = report_on(entry, launch);
    if (!fault.is_allowed) failures.push_back(fault.report);
    if (launch.observer != nullptr) launch.observer->faults.push_back(fault);
  }
  if (failures.empty()) return;
  if (failures.size() == 1) fail<KernelError>(launch.module.entry.name, failures[0]);
  std::string text = concatenate(failures.size(), " faults");
  for (const std::string& failure : failures) text += "\n\n" + failure;
  fail<KernelError>(launch.module.entry.name, text);
}

}  // namespace

void run_checked(const Launch& launch, std::span<const gpu::Argument> arguments) {
  const Layout layout = lay_out(launch, arguments);
  FaultLog log(launch.module.entry.name);
  const int64_t batches = launch.groups() / (kThreadsAtOnce / launch.threads_in_group());
  const auto workers =
      std::min<int64_t>({available_threads(), batches, AddressSpace::kMostWorkers});
  if (workers > 1) {
    try {
      Run shared(launch, layout, workers);
      shared.share();
      return shared.copy_out();
    } catch (const NeedsOneWorker&) {  // NOLINT(bugprone-empty-catch): it is run again below
    }
  }
  Run in_order(launch, layout, 1);
  in_order.run_in_order(log);
  report(log, launch);
  in_order.copy_out();
}

}  // namespace planish::sim
