// Batches of clips that have lengths of their own.
#pragma once

#include <functional>
#include <string_view>

#include "planish/array.h"

namespace planish::signal {

inline const Array* pointer_to(const std::optional<Array>& lengths) {
  return lengths ? &*lengths : nullptr;
}

// Throws unless `lengths` is null, or integers with the shape of the batch or of its first axes.
void check_lengths(std::string_view function, const Array* lengths, const Dims& batch);

struct Ragged {
  std::string_view function;
  const Array* lengths;  // null if every clip is whole
  std::function<int64_t(int64_t samples)> frames_in;
  double nanoseconds;  // for the whole batch
};

// Calls analyse(audio, output) on parts of (clips, samples) and of (clips, features, frames), so
// that each clip has the frames that it has alone. The frames after those become zeros.
void analyse_ragged(const Ragged& ragged, const Array& audio, const Array& output,
                    const std::function<void(const Array&, const Array&)>& analyse);

}  // namespace planish::signal
