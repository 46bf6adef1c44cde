// The checked options of a short-time transform, and its window.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "ops/keyword.h"
#include "ops/workload.h"
#include "planish/signal.h"

namespace planish::signal {

bool is_window_name(std::string_view name);

// istft, for a length that may be a traced one: an integer with no axes, or null.
Array istft_to_length(const Array& spectrum, const StftOptions& options, const Array* length,
                      const Placement& placement);

void refuse_lengths(std::string_view function, const StftOptions& options);

struct WindowTable {
  std::string key;
  std::vector<double> values;  // n_fft of them
  double least_envelope;       // a sum of squared windows under this is as good as zero
  bool covers_every_sample;    // between the first frame and the last

  size_t bytes() const { return key.size() + values.size() * sizeof(double); }
};

class Setup {
 public:
  // Throws unless the options make sense. `spectrum` gives a missing n_fft.
  Setup(std::string_view function, const StftOptions& options, const Array* spectrum = nullptr);

  // Of a real signal.
  int64_t bins() const { return n_fft / 2 + 1; }

  // Of the spectrum that an inverse takes.
  int64_t rows() const { return returns_complex ? n_fft : bins(); }

  Workload workload(int64_t all_frames, DType readable) const;

  // How many frames a signal has, which may be none.
  int64_t frames_in(int64_t samples) const;

  // What torch.istft makes of that many.
  int64_t samples_in(int64_t frames) const;

  // Throws unless it has the shape (..., rows(), frames).
  void check_spectrum(std::string_view name, const Array& spectrum) const;

  // Copies the window to the host, so that the caller's array is no longer needed.
  const WindowTable& own_window();

  // Owns the window, and throws if there are samples that it keeps in no frame.
  void prepare_inverse();

  // Whether an inverse had better leave that to the GPU that the window is on.
  bool defers_inverse() const;

  // The options, with the window as its values. It has been owned.
  std::vector<Keyword> keywords() const;

  // n_fft values.
  std::shared_ptr<const Array> window_on(Device device, DType dtype) const;

  // The same for an inverse, with the least sum of its squares that counts. Throws as
  // prepare_inverse() does, unless the window stays on its GPU: then that makes it NaN.
  std::pair<std::shared_ptr<const Array>, double> inverse_window_on(Device device,
                                                                    DType dtype) const;

  std::string_view function;
  int64_t n_fft;
  int64_t hop;
  int64_t win_length;
  int64_t pad;  // at each end
  PaddingMode pad_mode;
  bool normalized;
  bool returns_complex;
  int64_t axis;

 private:
  std::shared_ptr<const WindowTable> window_table() const;
  bool has_window_on_gpu(Device device) const;
  void check_coverage(const WindowTable& table) const;

  Window window_;
  std::shared_ptr<const WindowTable> table_;  // once the window is owned
};

}  // namespace planish::signal
