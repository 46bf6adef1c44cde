#include "cpu/fft/slabs.h"

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/elements/elements.h"

namespace planish::cpu::fft {
namespace {

using fourier::Problem;

// A slab stays in level 2 cache if it can. But it takes enough lines to fill the lanes, unless they
// are too long for that, and to take whole cache lines from lines that are side by side.
constexpr int64_t kSlabPoints = 16384;
constexpr int64_t kFullWidth = 16;

constexpr double kPointNanoseconds = 2;

// A box of lines from the two innermost axes of a batch.
struct Slab {
  int64_t outer;
  int64_t inner;
};

Slab largest_slab(Slab whole, int64_t length, bool is_side_by_side) {
  const int64_t fitting = kSlabPoints / length;
  if (fitting == 0 && !is_side_by_side) return {1, 1};
  const int64_t inner = std::min(whole.inner, std::max(fitting - fitting % kFullWidth, kFullWidth));
  return {std::clamp<int64_t>(fitting / inner, 1, whole.outer), inner};
}

// The arrays have the axes outer, inner and points.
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
  const bool is_side_by_side = std::abs(batch.strides[0][last]) < std::abs(leading[problem.axis]);
  const Slab full = largest_slab(whole, problem.length, is_side_by_side);
  const Slab count = {ceil_div(whole.outer, full.outer), ceil_div(whole.inner, full.inner)};

  const auto run_slabs = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t plane = index / (count.outer * count.inner);
      const Slab first = {index / count.inner % count.outer * full.outer,
                          index % count.inner * full.inner};
      const Slab slab = {std::min(full.outer, whole.outer - first.outer),
                         std::min(full.inner, whole.inner - first.inner)};
      const int64_t line = (plane * whole.outer + first.outer) * whole.inner + first.inner;
      const auto view = [&](const Array& array, int operand, int64_t points) {
        const Dims& steps = batch.strides[operand];
        return array.with_layout({{slab.outer, slab.inner, points},
                                  {steps[last - 1], steps[last], array.strides()[problem.axis]},
                                  array.offset() + batch.offsets_at(line)[operand]});
      };
      run_slab(problem, view(input, 1, problem.points_in()), view(output, 2, problem.points_out()),
               regrouped, run);
    }
  };
  const int64_t slabs = batch.size() / (whole.outer * whole.inner) * count.outer * count.inner;
  const auto points = static_cast<double>(full.outer * full.inner * problem.length);
  parallel_for_nested(slabs, kPointNanoseconds * points, run_slabs);
}

}  // namespace planish::cpu::fft
