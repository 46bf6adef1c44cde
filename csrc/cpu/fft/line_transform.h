#pragma once

#include <memory>
#include <string_view>

#include "cpu/fft/kernels.h"
#include "cpu/fft/line_planner.h"

namespace planish::cpu::fft {

// The complex transform along lines of any length.
template <class T>
class LineTransform {
 public:
  // Only the first `outputs` bins are wanted.
  static std::unique_ptr<const LineTransform> make(const LinePlan& plan, int64_t length,
                                                   int64_t outputs, bool inverse);

  virtual ~LineTransform() = default;

  // The output may be the input. `following` more lines come after these, and may be prefetched.
  virtual void run(const Lines<T>& input, const Lines<T>& output, int count,
                   int64_t following) const = 0;

  virtual std::string_view name() const = 0;
  virtual size_t bytes() const = 0;
};

}  // namespace planish::cpu::fft
