#pragma once

#include "core/norm.h"

namespace planish::gpu::norms {

void run(const planish::norms::Job& job);

}  // namespace planish::gpu::norms
