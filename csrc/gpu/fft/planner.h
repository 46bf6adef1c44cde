// Splits a transform into passes of the FFT shader.
#pragma once

#include <limits>
#include <string_view>
#include <vector>

#include "core/fft/problem.h"
#include "gpu/fft/costs.h"

namespace planish::gpu::fft {

// Indices within a line are signed 32-bit, and Bluestein's algorithm may need four times the
// length.
inline constexpr int64_t kLongestTransform = int64_t{1} << 28;

// With more points than this, too few lines fit in a group to be read or written across.
inline constexpr int64_t kMostPointsInColumn = 4096;

// The output's lines lie side by side between passes too, unless they are fewer than this. The last
// pass then has room in a group for a run of each.
inline constexpr int64_t kFewestLinesSideBySide = 8;

struct Request {
  int64_t length;
  fourier::Kind kind;
  bool load_across;  // neighbouring lines are closer in memory than neighbouring points
  bool store_across;
  bool between_across;      // and so they are in the scratch between passes
  Conditions conditions;    // of the pass that writes the output
  bool keeps_rows = false;  // its results stay in threadgroup memory, so it must be one pass
  uint8_t unused[5] = {};
  uint16_t lines = 0;       // in a group, unless 0
  uint16_t row_points = 0;  // unless 0, a line is a matrix, to be transformed both ways in one pass

  // A real transform of even length is a complex one of half that.
  bool is_halved() const { return kind != fourier::Kind::complex && length % 2 == 0; }
  int64_t points() const { return is_halved() ? length / 2 : length; }

  // How many of the complex transform's results are wanted.
  int64_t outputs() const {
    return kind == fourier::Kind::from_real && !is_halved() ? length / 2 + 1 : points();
  }
};

// As in fft_pass::Arguments.
struct Pass {
  uint32_t length;
  uint32_t columns = 1;
  uint32_t twiddle_span = 1;
  uint32_t output_span = 1;
  fft_pass::Shape shape{};
};

struct Plan {
  std::vector<Pass> passes;
  double cost = std::numeric_limits<double>::infinity();  // in points copied

  // What the passes transform: more than the request's points, if together they convolve.
  int64_t points() const { return int64_t{passes.front().length} * passes.front().columns; }

  std::string_view algorithm() const;
};

// Has no passes if none suits the request and `max_threads`.
Plan plan_transform(const GpuProfile& profile, const Request& request, uint32_t max_threads);

}  // namespace planish::gpu::fft
