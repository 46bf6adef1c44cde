#pragma once

#include "core/conv.h"

namespace planish::cpu::conv {

// `other_weight_bytes` is the size of all other layers that run between two calls of this one. They
// push its weights out of the caches, which speaks against plans that enlarge them.
void run(const planish::conv::Job& job, int64_t other_weight_bytes = 0);

}  // namespace planish::cpu::conv
