#include "cpu/fft/slabs.h"

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/elements/elements.h"

namespace planish::cpu::fft {
namespace {

using fourier::Problem;

// A slab stays in level 2 cache if it can, but takes whole cache lines from lines side by side.
constexpr int64_t kSlabPoints = 16384;
constexpr int64_t kFewestLines = 16;

constexpr double kPointNanoseconds = 2;

// A box of lines from the two innermost axes of a batch.
struct Slab {
  int64_t outer;
  int64_t inner;
};

// The view has the axes outer, inner and points.
Array view_of(const Array& array, const Dims& batch_strides, int64_t offset, Slab slab, int axis,
              int64_t points) {
  const int last = batch_strides.size() - 1;
  const Dims strides = {batch_strides[last - 1], batch_strides[last], array.strides()[axis]};
  return array.with_layout({{slab.outer, slab.inner, points}, strides, array.offset() + offset});
}

void run_slab(Problem problem, const Array& input, const Array& output, Regrouped regrouped,
              void (*run)(const Problem&)) {
  Array source = input;
  if (regrouped.input) {
    source = Array::empty(input.shape(), input.dtype());
    convert(input, source, false);
  }
  Array target = output;
  if (regrouped.output) {
    const bool in_place =
        regrouped.input && source.shape() == output.shape() && source.dtype() == output.dtype();
    target = in_place ? source : Array::empty(output.shape(), output.dtype());
  }
  problem.axis = 2;
  problem.input = {&source};
  problem.output = {&target};
  run(problem);
  if (regrouped.output) convert(target, output, false);
}

}  // namespace

void run_in_slabs(const Problem& problem, Regrouped regrouped, void (*run)(const Problem&)) {
  trace_algorithm("slabs");
  const Untraced each_slab;
  const Array& input = *problem.input.array;
  const Array& output = *problem.output.array;
  Dims lines = output.shape();
  lines[problem.axis] = 1;

  // Operand 0 decides which lines are neighbours.
  const Dims& leading = (regrouped.input ? input : output).strides();
  Loop<3> batch = coalesce<3>(lines, {&leading, &input.strides(), &output.strides()});
  if (batch.shape.size() == 1) {
    batch.shape.insert(0, 1);
    for (Dims& strides : batch.strides) strides.insert(0, 0);
  }
  const int last = batch.shape.size() - 1;
  const Slab whole = {batch.shape[last - 1], batch.shape[last]};
  const int64_t wanted =
      std::max(kFewestLines, kSlabPoints / problem.length / kFewestLines * kFewestLines);
  const int64_t inner = std::min(whole.inner, wanted);
  const Slab full = {std::clamp<int64_t>(kSlabPoints / problem.length / inner, 1, whole.outer),
                     inner};
  const Slab count = {ceil_div(whole.outer, full.outer), ceil_div(whole.inner, full.inner)};

  const auto run_slabs = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t plane = index / (count.outer * count.inner);
      const Slab first = {index / count.inner % count.outer * full.outer,
                          index % count.inner * full.inner};
      const Slab slab = {std::min(full.outer, whole.outer - first.outer),
                         std::min(full.inner, whole.inner - first.inner)};
      const auto offsets =
          batch.offsets_at((plane * whole.outer + first.outer) * whole.inner + first.inner);
      run_slab(
          problem,
          view_of(input, batch.strides[1], offsets[1], slab, problem.axis, problem.points_in()),
          view_of(output, batch.strides[2], offsets[2], slab, problem.axis, problem.points_out()),
          regrouped, run);
    }
  };
  const int64_t slabs = batch.size() / (whole.outer * whole.inner) * count.outer * count.inner;
  const auto points = static_cast<double>(full.outer * full.inner * problem.length);
  parallel_for_nested(slabs, kPointNanoseconds * points, run_slabs);
}

}  // namespace planish::cpu::fft
