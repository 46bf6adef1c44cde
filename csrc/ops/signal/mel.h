// Mel filters, kept sparse: each is a short run of bins.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "planish/signal.h"

namespace planish::signal {

struct MelTables {
  Array bands;  // int32, a spectrogram::Band in each row
  Array weights;
  std::string doubt;  // why they are probably not what was meant, if so

  size_t bytes() const { return sizeof *this + 4 * bands.size() + 8 * weights.size(); }
};

// Of any filters, which are dense float64 on `cpu`, of shape (mels, bins).
MelTables tables_of_bank(const Array& filters, Device device, DType dtype);

// Checks the options. If they have filters, it copies those as tables_of_bank takes them, and
// sets n_mels.
MelOptions own_mel_options(std::string_view function, int64_t n_fft, const MelOptions& options);

// (n_mfcc, n_mels), in float64: the first rows of the orthonormal DCT-II, liftered as by librosa.
std::shared_ptr<const Array> cepstral_basis(std::string_view function, int64_t n_mels,
                                            const MfccOptions& options);

// Warns of empty filters. The options are from own_mel_options.
std::shared_ptr<const MelTables> mel_tables(std::string_view function, int64_t n_fft,
                                            const MelOptions& options, Device device, DType dtype);

}  // namespace planish::signal
