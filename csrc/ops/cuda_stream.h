// For an adapter that makes our calls on a framework's own stream (see gpu/stream_scope.h).
#pragma once

#include <functional>

#include "planish/array.h"

namespace planish::cuda {

// The scope lasts until the pointer is let go, on the same thread. Inputs must be wrapped with
// Release::in_order.
std::shared_ptr<void> work_on_stream(void* stream,
                                     std::function<std::shared_ptr<void>(size_t bytes)> allocate);

}  // namespace planish::cuda
