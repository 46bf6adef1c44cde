#pragma once

#include "planish/array.h"

namespace planish {

// As Array::to, but a copy has its axes in memory in the same order, so nothing is transposed.
Array move_as_stored(const Array& array, Device device);

// Copies between arrays of one shape and dtype that do not overlap, on any two devices.
void transfer_into(const Array& source, const Array& destination);

}  // namespace planish
