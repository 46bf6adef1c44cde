#include "gpu/fft/specs.h"

#include "core/arithmetic.h"
#include "gpu/fft/costs.h"

namespace planish::gpu::fft {

using namespace fft_pass;

KernelSpec spec_for(const Pass& pass, const Request& request, const Side& source,
                    const Side& target, uint32_t batch_rank, uint32_t frame_options) {
  Shape shape = pass.shape;
  if (source.operand.step == 1) shape.load_options |= kUnitStep;
  if (target.operand.step == 1) shape.store_options |= kUnitStep;

  // Bluestein's padding, like the caller's, lies past the operand's end.
  const int64_t spanned = int64_t{std::max(shape.points, pass.length)} * pass.columns;
  const int64_t half = ceil_div(spanned, 2);
  if (has(shape.options, kFromReal)) {
    shape.store_options |= kBounded;
  } else if (has(shape.load_options, kUntangle)) {
    if (source.points() <= request.points()) shape.load_options |= kBounded;
  } else {
    if (source.points() < spanned) shape.load_options |= kBounded;
    if (source.points() + (source.form == kPairs ? 1 : 0) <= half) shape.load_options |= kHalfEmpty;
  }
  if (target.points() < spanned) shape.store_options |= kBounded;
  if (target.points() <= half) shape.store_options |= kHalfEmpty;

  uint32_t radix_set = 0;
  for (uint32_t stage = 0; stage < shape.stages; ++stage)
    radix_set |= 1U << (shape.radix(stage) - 1);
  return {.shader = "fft/pass",
          .entry = "fft_pass",
          .constants = {shape.points, shape.row_points, shape.radices, shape.stages,
                        shape.threads_per_line, shape.lines, shape.rounds, shape.line_pitch,
                        shape.swizzle, shape.options, shape.load_options, shape.store_options,
                        source.form, source.part, target.form, target.part, batch_rank, radix_set,
                        frame_options},
          .threads = shape.threads(),
          .registers = thread_registers(shape)};
}

}  // namespace planish::gpu::fft
