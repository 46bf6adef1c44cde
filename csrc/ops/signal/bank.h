// Taps that hold a filter for each channel.
#pragma once

#include "core/fail.h"
#include "planish/array.h"

namespace planish::signal {

// `taps` with the rank of `x`, and time along `axis`. With one axis, they are one filter. With
// more, their axes are x's last ones, and broadcast against those, but for time.
inline Array aligned_taps(std::string_view function, const Array& taps, const Array& x, int axis) {
  const int missing = x.rank() - taps.rank();
  Array bank = taps;
  bool fits = taps.rank() > 0 && missing >= 0 && (taps.rank() == 1 || missing <= axis);
  while (fits && bank.rank() < x.rank()) {
    bank = bank.expand(taps.rank() == 1 && bank.rank() < x.rank() - axis ? bank.rank() : 0);
  }
  for (int other = 0; fits && other < x.rank(); ++other) {
    const int64_t filters = bank.shape()[other];
    fits = other == axis || filters == 1 || x.shape()[other] == 1 || filters == x.shape()[other];
  }
  if (!fits) {
    fail<ValueError>(function, "taps must have one axis, or a filter for each channel of ",
                     x.shape(), " along axis ", axis, ", but has shape ", taps.shape());
  }
  return bank;
}

// The shape of `x`, with the channels that aligned taps add.
inline Dims filtered_shape(const Array& x, const Array& bank, int axis) {
  Dims shape = x.shape();
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis && shape[other] == 1) shape[other] = bank.shape()[other];
  }
  return shape;
}

}  // namespace planish::signal
