// The device and its buffers.
#include <unistd.h>

#include "metal.h"

namespace stand_in {
namespace {

constexpr Word kMaxBufferBytes = Word{24} << 30;

constexpr Word kBeforeApple1 = 1000;

// Shared storage, the default cache mode, and tracked hazards.
constexpr Word kSharedAndTracked = 0;

Word new_buffer(Word address, Word bytes, Word options) {
  require(bytes > 0, "a buffer is empty");
  require(bytes <= kMaxBufferBytes, "a buffer is longer than maxBufferLength");
  require(options == kSharedAndTracked, "only shared, tracked buffers are modelled");
  if (setting("nil-buffers") || (address != 0 && setting("nil-no-copy"))) return 0;
  auto buffer = std::make_shared<Buffer>();
  if (address == 0) {
    buffer->allocation = simulator().allocate(bytes);
    if (!buffer->allocation) return 0;
    buffer->memory = *buffer->allocation;
  } else {
    const Word page = getpagesize();
    require(address % page == 0 && bytes % page == 0, "a no-copy buffer is not whole pages");
    buffer->memory = {reinterpret_cast<void*>(address), bytes};
  }
  return owned(buffer);
}

struct Device final : Object {
  std::string_view kind() const override { return "MTLDevice"; }

  Reply receive(const Message& message) override {
    const auto& [selector, words, triples] = message;
    if (selector == "name") return autoreleased_string("stand-in for Metal, on the simulator");
    if (selector == "maxBufferLength") return kMaxBufferBytes;
    if (selector == "respondsToSelector:")
      return *reinterpret_cast<const std::string*>(words[0]) == "supportsFamily:";
    if (selector == "supportsFamily:")
      return words[0] <= kBeforeApple1 + setting("family").value_or(7);
    if (selector == "newCommandQueue") return new_command_queue();
    if (selector == "newBufferWithLength:options:") return new_buffer(0, words[0], words[1]);
    if (selector == "newBufferWithBytesNoCopy:length:options:deallocator:") {
      require(words[0] != 0 && words[3] == 0, "a null pointer or a deallocator is not modelled");
      return new_buffer(words[0], words[1], words[2]);
    }
    return shader_message(message);
  }
};

}  // namespace

gpu::Driver& simulator() {
  static gpu::Driver* driver = gpu::open_sim().release();
  return *driver;
}

Reply Buffer::receive(const Message& message) {
  if (message.selector == "contents") return reinterpret_cast<Word>(memory.handle);
  return std::nullopt;
}

extern "C" Word MTLCreateSystemDefaultDevice() {
  return setting("no-device") || setting("no-default-device") ? 0
                                                              : owned(std::make_shared<Device>());
}

extern "C" Word MTLCopyAllDevices() {
  return new_array(setting("no-device") ? nullptr : std::make_shared<Device>());
}

}  // namespace stand_in
