// Queues, command buffers and encoders. Work runs only when it is waited for, or asked after a
// second time, so that a missing wait gives a wrong result every time.
#include <array>
#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include "metal.h"

namespace stand_in {
namespace {

enum Status : Word { kNotEnqueued = 0, kCommitted = 2, kCompleted = 4, kError = 5 };

// A real queue would block here, for ever if none of them is committed.
constexpr size_t kMostCommandBuffers = 64;

struct Binding {
  std::shared_ptr<Buffer> buffer;
  std::vector<std::byte> bytes;
};

struct Dispatch {
  std::shared_ptr<PipelineState> state;
  std::array<Binding, gpu::kMaxArguments> bindings;
  gpu::Geometry geometry;

  void run() const {
    if (state->entry.name == "fft" && setting("idle-fft")) return;
    std::vector<gpu::Argument> arguments;
    arguments.reserve(bindings.size());
    for (const auto& [buffer, bytes] : bindings)
      arguments.push_back({buffer ? &buffer->memory : nullptr, bytes});
    simulator().dispatch(*state->pipeline, geometry, arguments);
  }
};

struct CommandBuffer;

struct Queue final : Object {
  std::string_view kind() const override { return "MTLCommandQueue"; }
  Reply receive(const Message& message) override;
  void check_aliases(const Buffer& buffer, const CommandBuffer& open) const;

  std::deque<std::shared_ptr<CommandBuffer>> committed;
};

struct CommandBuffer final : Object {
  std::string_view kind() const override { return "MTLCommandBuffer"; }
  Reply receive(const Message& message) override;

  // On a thread of its own, like a GPU, so that Python's signal handlers stay out of it.
  void run() {
    status = setting("failed-commands") ? kError : kCompleted;
    if (status == kCompleted && !setting("dropped-dispatches") && !is_exiting()) {
      std::thread([&] {
        try {
          for (const Dispatch& dispatch : dispatches) dispatch.run();
        } catch (const planish::Error& error) {
          violation(error.what());
        }
      }).join();
    }
    if (setting("killed-commands")) status = kError;
    dispatches.clear();
  }

  void finish() const {
    for (; status == kCommitted; queue->committed.pop_front()) queue->committed.front()->run();
  }

  std::shared_ptr<Queue> queue;
  std::vector<Dispatch> dispatches;
  Status status = kNotEnqueued;
  bool is_encoding = false;
  bool was_polled = false;
};

struct Encoder final : Object {
  std::string_view kind() const override { return "MTLComputeCommandEncoder"; }

  void last_released() override {
    require(has_ended, "an encoder was released without endEncoding");
  }

  Reply receive(const Message& message) override {
    const auto& [selector, words, triples] = message;
    require(!has_ended, selector, " was sent after endEncoding");
    if (selector == "endEncoding") {
      has_ended = true;
      commands->is_encoding = false;
    } else if (selector == "setComputePipelineState:") {
      next.state = as<PipelineState>(words[0]);
    } else if (selector == "setBuffer:offset:atIndex:") {
      require(words[1] == 0, "a buffer has an offset, which Metal would round down if misaligned");
      binding(words[2]) = {as<Buffer>(words[0]), {}};
    } else if (selector == "setBytes:length:atIndex:") {
      require(words[1] > 0 && words[1] <= gpu::kMaxInlineBytes, "setBytes takes 1 to 4096 bytes");
      const auto* bytes = reinterpret_cast<const std::byte*>(words[0]);
      binding(words[2]) = {nullptr, {bytes, bytes + words[1]}};
    } else if (selector == "setThreadgroupMemoryLength:atIndex:") {
      require(words[0] % 16 == 0 && words[1] == 0,
              "threadgroup memory is not a multiple of 16 bytes");
      require(words[0] <= gpu::kMaxThreadgroupBytes, "threadgroup memory is over the limit");
      next.geometry.threadgroup_bytes = words[0];
    } else if (selector == "dispatchThreadgroups:threadsPerThreadgroup:") {
      dispatch(to_size(triples[0]), to_size(triples[1]), std::nullopt);
    } else if (selector == "dispatchThreads:threadsPerThreadgroup:") {
      const gpu::Size3 grid = to_size(triples[0]);
      const gpu::Size3 threads = to_size(triples[1]);
      dispatch(gpu::groups_to_cover(grid, threads), threads, grid);
    } else {
      return std::nullopt;
    }
    return 0;
  }

  static gpu::Size3 to_size(const Word* size) {
    for (int axis = 0; axis < 3; ++axis)
      require(size[axis] > 0 && size[axis] <= UINT32_MAX, "a size is 0, or over 32 bits");
    return {static_cast<uint32_t>(size[0]), static_cast<uint32_t>(size[1]),
            static_cast<uint32_t>(size[2])};
  }

  Binding& binding(Word index) {
    require(index < next.bindings.size(), "a buffer index is over 30");
    return next.bindings[index];
  }

  void dispatch(gpu::Size3 groups, gpu::Size3 threads, std::optional<gpu::Size3> grid) {
    require(next.state != nullptr, "a dispatch has no pipeline");
    require(uint64_t{threads.x} * threads.y * threads.z <= next.state->pipeline->max_threads(),
            "a dispatch has more threads a group than its pipeline allows");
    Dispatch& added =
        commands->dispatches.emplace_back(Dispatch{next.state, {}, {groups, threads, 0, grid}});
    for (const msl::Parameter& parameter : next.state->entry.parameters) {
      if (parameter.kind == msl::Parameter::Kind::threadgroup) {
        require(next.geometry.threadgroup_bytes > 0, "nothing is bound to ", parameter.name);
        added.geometry.threadgroup_bytes = next.geometry.threadgroup_bytes;
      } else if (parameter.kind == msl::Parameter::Kind::buffer) {
        const Binding& bound = added.bindings[parameter.index] = binding(parameter.index);
        require(bound.buffer || !bound.bytes.empty(), "nothing is bound to ", parameter.name);
        if (bound.buffer && !bound.buffer->allocation)
          commands->queue->check_aliases(*bound.buffer, *commands);
      }
    }
  }

  std::shared_ptr<CommandBuffer> commands;
  Dispatch next;  // bindings last from one dispatch to the next
  bool has_ended = false;
};

Reply Queue::receive(const Message& message) {
  if (message.selector != "commandBuffer") return std::nullopt;
  require(committed.size() < kMostCommandBuffers, "too many command buffers are in flight");
  auto commands = std::make_shared<CommandBuffer>();
  commands->queue = std::static_pointer_cast<Queue>(shared_from_this());
  return autoreleased(commands);
}

// Metal tracks hazards by buffer, so it would not order work on two over the same memory.
void Queue::check_aliases(const Buffer& buffer, const CommandBuffer& open) const {
  const auto start = [](const Buffer& of) { return reinterpret_cast<Word>(of.memory.handle); };
  const auto check = [&](const CommandBuffer& commands) {
    for (const Dispatch& dispatch : commands.dispatches) {
      for (const auto& [other, bytes] : dispatch.bindings) {
        if (!other || other->allocation || other.get() == &buffer) continue;
        require(start(*other) + other->memory.bytes <= start(buffer) ||
                    start(buffer) + buffer.memory.bytes <= start(*other),
                "two buffers in use are over the same memory");
      }
    }
  };
  for (const auto& commands : committed) check(*commands);
  check(open);
}

Reply CommandBuffer::receive(const Message& message) {
  const std::string_view selector = message.selector;
  if (selector == "status") {
    if (status == kCommitted && std::exchange(was_polled, true) && !setting("stalled")) finish();
    return status;
  }
  if (selector == "error") return status == kError ? autoreleased_error("the GPU timed out") : 0;
  if (selector == "waitUntilCompleted") {
    require(status != kNotEnqueued, "a command buffer was waited for before its commit");
    finish();
    return 0;
  }
  if (selector != "commit" && selector != "computeCommandEncoder") return std::nullopt;
  require(status == kNotEnqueued, selector, " was sent after the commit");
  require(!is_encoding, selector, " was sent while an encoder is open");
  auto self = std::static_pointer_cast<CommandBuffer>(shared_from_this());
  if (selector == "commit") {
    status = kCommitted;
    queue->committed.push_back(self);
    return 0;
  }
  is_encoding = true;
  auto encoder = std::make_shared<Encoder>();
  encoder->commands = self;
  return autoreleased(encoder);
}

}  // namespace

Word new_command_queue() { return owned(std::make_shared<Queue>()); }

}  // namespace stand_in
