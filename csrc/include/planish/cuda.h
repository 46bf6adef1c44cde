// Shares CUDA memory with other libraries. planish works in the primary context of device 0, on the
// legacy default stream, so it is in order with whatever else runs there.
#pragma once

#include "planish/array.h"

namespace planish::cuda {

// When the owner of wrapped memory is let go, once no array needs it.
enum class Release : uint8_t {
  when_idle,  // after a wait for our queued work
  at_once,    // later work on every stream runs after ours. Not for memory that the host can reach
  in_order,   // at once, since the owner's later work is on the same stream as ours
};

// As Array::wrap, for a device address.
PLANISH_API Array wrap(void* address, DType dtype, const Dims& shape, const Dims& strides = {},
                       std::shared_ptr<void> owner = nullptr, Release release = Release::when_idle);

// The device address of element (0, 0, ...), or of the byte that holds it.
PLANISH_API void* address_of(const Array& array);

// The same array, for use on any stream: we reuse its memory only behind the work on all of them.
// With `wait`, our work on it is done when this returns.
PLANISH_API Array lend_to_other_streams(const Array& array, bool wait = true);

// The same with no wait on the host: later work on `stream`, a cudaStream_t, runs after ours.
PLANISH_API Array lend_to_stream(const Array& array, void* stream);

}  // namespace planish::cuda
