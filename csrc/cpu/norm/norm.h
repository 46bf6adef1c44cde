#pragma once

#include "core/norm.h"

namespace planish::cpu::norms {

void run(const planish::norms::Job& job);

}  // namespace planish::cpu::norms
