#include "ops/fft_steps.h"

#include <algorithm>
#include <cmath>

#include "core/operands.h"
#include "cpu/fft/fft.h"
#include "gpu/fft/fft.h"
#include "ops/convert.h"
#include "ops/fft_input.h"

namespace planish::fourier {
namespace {

// On shorter lines, mirroring costs more than it saves.
constexpr int64_t kShortestMirrored = 64;

double scale_of(int64_t points, Direction direction) {
  const auto length = static_cast<double>(points);
  if (direction.norm == Norm::ortho) return 1 / std::sqrt(length);
  return direction.norm == (direction.inverse ? Norm::backward : Norm::forward) ? 1 / length : 1;
}

// Returns whether a GPU could do the first two steps in one pass.
bool run_two_steps(std::span<const Step> steps, Direction direction, const Array& input,
                   const Array& output) {
  if (steps.size() < 2 || output.device() == Device::cpu || output.size() == 0) return false;
  const auto [columns, rows] = std::ranges::minmax(steps[0], steps[1], {}, &Step::axis);
  const auto keeps_shape = [&](const Step& step) {
    return step.kind == Kind::complex && step.length == input.shape()[step.axis];
  };
  if (!keeps_shape(rows) || !keeps_shape(columns) || rows.axis == columns.axis) return false;
  const double scale = scale_of(rows.length * columns.length, direction);
  return gpu::fft::run_matrices(
      {Kind::complex, direction.inverse, rows.length, rows.axis, scale, {&input}, {&output}},
      columns.axis);
}

// Steps before the last work in the output, or in `between`, wherever the shape allows.
void run_in_turn(std::span<const Step> steps, Direction direction, const Array& input,
                 const Array& output) {
  const DType complex = complex_result_of(output.dtype());
  const Array* source = &input;
  std::optional<Array> between;
  while (!steps.empty()) {
    const Step& step = steps.front();
    const bool changes_nothing =
        step.kind == Kind::complex && step.length == 1 && source->shape()[step.axis] == 1;
    if (changes_nothing && (steps.size() > 1 || source == &output)) {
      steps = steps.subspan(1);
      continue;
    }
    const Array* target = &output;
    std::optional<Array> fresh;
    if (steps.size() > 1) {
      Dims shape = source->shape();
      shape[step.axis] = step.points_out();
      if (shape != output.shape() || output.dtype() != complex) {
        const bool in_place = between && source == &*between && shape == source->shape();
        target = in_place ? source : &fresh.emplace(Array::empty(shape, complex, output.device()));
      }
    }
    const bool did_two = run_two_steps(steps, direction, *source, *target);
    if (!did_two) run_step(step, direction, {source}, {target});
    steps = steps.subspan(did_two ? 2 : 1);
    source = fresh ? &between.emplace(std::move(*fresh)) : target;
  }
}

// Returns whether a complex transform of real data could be done as a real one, and mirrored.
bool run_half(std::span<const Step> steps, Direction direction, const Array& input,
              const Array& output) {
  const Step& first = steps.front();
  const bool is_real_to_whole = kind_of(input.dtype()) != DTypeKind::complex &&
                                first.kind == Kind::complex && steps.back().kind == Kind::complex;
  if (!is_real_to_whole || output.device() != Device::cpu || output.size() == 0 ||
      output.strides()[first.axis] != 1 || first.length < kShortestMirrored) {
    return false;
  }
  std::bitset<kMaxRank> transformed;
  for (const Step& step : steps) transformed.set(step.axis);
  if (transformed.count() < steps.size()) return false;

  Step halved[kMaxRank];
  std::ranges::copy(steps, halved);
  halved[0].kind = Kind::from_real;
  run_in_turn({halved, steps.size()}, direction, input,
              output.slice(first.axis, 0, halved[0].points_out()));
  cpu::fft::mirror(output, first.axis, transformed);
  return true;
}

}  // namespace

Problem problem_of(const Step& step, Direction direction, Operand input, Operand output) {
  const double scale = scale_of(step.length, direction);
  return {step.kind, direction.inverse, step.length, step.axis, scale, input, output};
}

void run_step(const Step& step, Direction direction, Operand input, Operand output) {
  if (output.array->size() == 0) return;
  const Problem problem = problem_of(step, direction, input, output);
  if (output.array->device() == Device::cpu) {
    cpu::fft::run(problem);
  } else {
    gpu::fft::run(problem, cpu::fft::transform_table);
  }
}

void run_steps(std::span<const Step> steps, Direction direction, const Array& input,
               const Array& output) {
  if (steps.empty()) {
    if (overlap_of(input, output) == Overlap::none) convert_into(input, output);
  } else if (!run_half(steps, direction, input, output)) {
    if (steps.size() == 1 && steps[0].length > 1)
      return run_step(steps[0], direction, {&input}, {&output});
    run_in_turn(steps, direction, input, output);
  }
}

}  // namespace planish::fourier
