// Short-time transforms of complex samples x = a + 1j * b, from those of the real signals a and b:
//   X[k] = A[k] + 1j * B[k];  X[-k] = conj(A[k]) + 1j * conj(B[k])
#pragma once

#include <functional>

#include "planish/array.h"

namespace planish::signal {

using RealTransform = std::function<void(const Array& input, const Array& output)>;

// From (clips, samples) to (clips, n_fft, frames).
void analyse_complex(const Array& samples, const Array& spectra, const RealTransform& analyse);

// The way back. `synthesise` is given twice A and twice B.
void synthesise_complex(const Array& spectra, const Array& samples,
                        const RealTransform& synthesise);

}  // namespace planish::signal
