// A stand-in for the Objective-C runtime, against which the metal driver runs unmodified. It is
// stricter than Metal: whatever is undefined, ignored or merely unwise there ends the process here.
//
// METAL_STAND_IN holds settings, separated by commas, and may be changed while the process runs:
//   os=14               the major version of macOS; 15 if left out
//   family=9            the newest of Apple's families that the GPU is in; 7, an M1, if left out
//   no-default-device   only MTLCopyAllDevices finds the GPU
//   no-device           nothing does
//   metallibs           the build had Apple's shader compiler
//   max-threads=256     each pipeline's limit
//   nil-pipelines       no pipeline can be built
//   needs-group-size    nor can one that is not told the size of its groups
//   idle-fft            dispatches of the FFT shader do nothing
//   nil-buffers         every allocation fails
//   nil-no-copy         wrapping host memory fails
//   failed-commands     command buffers end in an error
//   killed-commands     the same, but only after they have run
//   dropped-dispatches  command buffers complete without running
//   stalled             command buffers do not complete while their status is polled
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/fail.h"

namespace stand_in {

using Word = uintptr_t;
using Reply = std::optional<Word>;  // nothing if the selector is not recognised

// Arguments in the registers where the calling convention puts them.
struct Message {
  std::string_view selector;
  Word words[4];
  // Arguments of three words, such as MTLSize, which x86-64 passes on the stack instead.
  const Word* triples[2];
};

// What Metal retains for itself is held by shared_ptr; what the program retains is counted by id.
class Object : public std::enable_shared_from_this<Object> {
 public:
  virtual ~Object() = default;
  virtual std::string_view kind() const = 0;
  virtual Reply receive(const Message& /*message*/) { return std::nullopt; }
  virtual void last_released() {}
};

// Each gives an id that is never used again, so that any use after the last release is seen.
Word owned(std::shared_ptr<Object> object);
Word autoreleased(std::shared_ptr<Object> object);

std::shared_ptr<Object> look_up(Word id);

// Appends the message to METAL_STAND_IN_LOG, if that is set, and aborts.
[[noreturn]] void violation(const std::string& message);

template <class... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) violation(planish::concatenate(message...));
}

template <class Kind>
std::shared_ptr<Kind> as(Word id) {
  auto object = std::dynamic_pointer_cast<Kind>(look_up(id));
  require(object != nullptr, "an argument is of the wrong class");
  return object;
}

// The number after `name=`, or 1 if the name stands alone.
std::optional<Word> setting(std::string_view name);

// True once the process is exiting, when queued work is no longer worth running.
bool is_exiting();

// foundation.cpp
Reply foundation_class_message(std::string_view name, const Message& message);
Word macos_version();
Word new_array(std::shared_ptr<Object> element);  // empty if that is null
Word autoreleased_string(std::string text);
Word autoreleased_error(std::string text);
const std::string& text_of(Word string_or_data);

// shaders.cpp
Reply metal_class_message(std::string_view name, const Message& message);

}  // namespace stand_in
