// What planish.signal makes of samples as people hold them.
#pragma once

#include <string_view>

#include "core/operands.h"
#include "ops/fft_input.h"

namespace planish::signal {

inline bool is_complex(const Array& array) { return kind_of(array.dtype()) == DTypeKind::complex; }

// `axis`, counted from the start. Throws if it is the default, -1, and `x` looks like (samples,
// channels): its lines are at most `too_short` long, and far outnumber their own samples.
inline int time_axis(std::string_view function, std::string_view name, const Array& x, int64_t axis,
                     int64_t too_short) {
  constexpr int64_t kMostChannels = 64;
  constexpr int64_t kLeastSamplesForEachChannel = 128;
  const int found = normalize_axis(function, axis, x.rank());
  if (axis != -1 || found == 0) return found;
  const int64_t channels = x.shape()[found];
  if (channels > 0 && channels <= std::min(too_short, kMostChannels) &&
      x.shape()[found - 1] >= kLeastSamplesForEachChannel * channels) {
    fail<ValueError>(function, name, " has the shape ", x.shape(),
                     ", which looks like (samples, channels): pass axis=", found - 1,
                     ", or axis=", found, " if each clip does have only ", channels, " samples");
  }
  return found;
}

}  // namespace planish::signal
