#pragma once

#include "core/signal/stages.h"

namespace planish::cpu::signal {

void analyse(const fourier::Analysis& analysis);
void synthesise(const fourier::Synthesis& synthesis);

// In place, on a dense array of (clips, mels, frames) that holds logarithms.
void limit_range(const Array& mels, const spectrogram::Range<double>& range);

// Between the one-sided spectra of the real and imaginary parts of a signal and its `whole` one,
// all (clips, bins, frames). Separating them doubles them.
void join_sides(const Array& first, const Array& second, const Array& whole);
void separate_sides(const Array& first, const Array& second, const Array& whole);

}  // namespace planish::cpu::signal
