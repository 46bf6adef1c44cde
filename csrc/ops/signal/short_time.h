// The cores of the short-time transforms, which whole signals and streams share.
#pragma once

#include "core/signal/stages.h"
#include "ops/signal/setup.h"

namespace planish::signal {

// Throws unless `x` is real and has an axis.
void check_audio(std::string_view function, std::string_view name, const Array& x);

// What follows each frame's transform.
struct Features {
  fourier::Reduction::Kind kind = fourier::Reduction::Kind::spectrum;
  Levels levels = {};
  const MelOptions* mel = nullptr;
  bool is_whisper = false;  // integers are PCM, and the mels end as Whisper's levels
};

// `count` frames of `x`, the first of which starts at sample `start`.
Array analyse(const Setup& setup, const Array& x, int64_t start, int64_t count,
              const Features& features, const Placement& placement);

// `length` samples, among which the spectrum's first frame starts at `start`, at or before 0.
// `setup` is prepared for an inverse.
Array synthesise(const Setup& setup, const Array& spectrum, int64_t start, int64_t length,
                 const Placement& placement);

}  // namespace planish::signal
