#pragma once

#include <memory>
#include <vector>

#include "gpu/context.h"
#include "gpu/fft/planner.h"

namespace planish::gpu::fft {

// What one pass reads. Metal wants every slot bound, so the twiddles stand in for the others.
struct PassTables {
  Array twiddles;
  Array filter = twiddles;
  Array chirp = twiddles;
  Array powers = twiddles;
};

// A plan, with its tables on a device.
struct PreparedPlan {
  Plan plan;
  std::vector<PassTables> tables;
  size_t table_bytes = 0;

  // From the cache, or new.
  static std::shared_ptr<const PreparedPlan> get(Context& context, const Request& request,
                                                 uint32_t max_threads, fourier::TableFft table_fft);

  size_t bytes() const { return sizeof(*this) + table_bytes; }
};

// Those of one shape, for a shader that uses metal/fft/core.h by itself.
Array twiddles_on(Context& context, const fft_pass::Shape& shape);

}  // namespace planish::gpu::fft
