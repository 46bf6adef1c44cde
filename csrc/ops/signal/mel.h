// Mel filters, kept sparse: each is a short run of bins.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "planish/signal.h"

namespace planish::signal {

// Throws unless the options make sense.
void check_mel_options(std::string_view function, const MelOptions& options);

struct MelTables {
  Array bands;  // int32, a spectrogram::Band in each row
  Array weights;
  std::string doubt;  // why they are probably not what was meant, if so

  size_t bytes() const { return sizeof *this + 4 * bands.size() + 8 * weights.size(); }
};

// Warns of empty filters.
std::shared_ptr<const MelTables> mel_tables(std::string_view function, int64_t n_fft,
                                            const MelOptions& options, Device device, DType dtype);

}  // namespace planish::signal
