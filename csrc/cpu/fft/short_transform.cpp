#include "cpu/fft/short_transform.h"

#include <algorithm>

#include "core/memory.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/isa.h"

namespace planish::cpu::fft {
namespace {

using fourier::Kind;
using fourier::Operand;
using fourier::Problem;

constexpr double kPointNanoseconds = 0.25;

ShortLayout layout_of(const Operand& operand, int axis, int64_t line_stride) {
  const int parts = operand.parts_per_element();
  return {line_stride * parts, operand.array->strides()[axis] * parts};
}

ShortKind kind_of(const Problem& problem) {
  if (problem.kind == Kind::to_real) return ShortKind::half_to_real;
  if (problem.kind == Kind::from_real) return ShortKind::real_to_half;
  return problem.input.is_interleaved() ? ShortKind::complex : ShortKind::real_to_complex;
}

// For complex lines. The last block overlaps lines that are done by then, so it is saved first.
template <class T>
void run_in_place(const ShortKernel<T>& kernel, ShortArguments<T> arguments, int64_t length,
                  T* lines, int64_t count) {
  const ShortLayout layout = arguments.input;
  const bool is_rows = layout.line_step != 2;
  T* last = lines + (count - kernel.lanes) * layout.line_step;
  const int64_t runs = is_rows ? kernel.lanes : length;
  const int64_t parts = 2 * (is_rows ? length : kernel.lanes);
  const int64_t step = is_rows ? layout.line_step : layout.point_step;
  T saved[2 * kShortLengths.back() * kHostAlignment / sizeof(T)];
  for (int64_t run = 0; run < runs; ++run)
    std::copy_n(last + run * step, parts, saved + run * parts);
  kernel.run(arguments, lines, lines, count - count % kernel.lanes);
  arguments.input = is_rows ? ShortLayout{parts, 2} : ShortLayout{2, parts};
  kernel.run(arguments, saved, last, kernel.lanes);
}

template <class T>
bool run_in(const Problem& problem) {
  const auto& by_kind = kernels<ShortKernels<T>>().by_length[problem.length];
  const ShortKernel<T> kernel = by_kind[static_cast<int>(kind_of(problem))];
  Loop<2> runs = problem.batch();
  const int64_t lines = std::exchange(runs.shape.back(), 1);
  const ShortLayout from = layout_of(problem.input, problem.axis, runs.strides[1].back());
  const ShortLayout to = layout_of(problem.output, problem.axis, runs.strides[0].back());
  const int output_parts = problem.output.parts_per_element();
  const bool can_write = to.line_step == output_parts || to.point_step == output_parts;
  if (kernel.run == nullptr || lines < kernel.lanes || !can_write) return false;
  trace_algorithm("short");

  const ShortArguments<T> arguments{from, to, static_cast<T>(problem.scale), problem.inverse};
  const T* input = problem.input.array->data<T>();
  T* output = problem.output.array->data<T>();
  const int input_parts = problem.input.parts_per_element();

  // The last whole block of a run takes the lines that are left over too.
  const int64_t blocks = lines / kernel.lanes;
  const auto run_blocks = [&](int64_t begin, int64_t end) {
    for (int64_t run = begin / blocks; run * blocks < end; ++run) {
      const int64_t first = std::max<int64_t>(begin - run * blocks, 0) * kernel.lanes;
      const int64_t stop = end - run * blocks;
      const int64_t count = (stop >= blocks ? lines : stop * kernel.lanes) - first;
      const auto [target_start, source_start] = runs.offsets_at(run);
      const T* source = input + source_start * input_parts + first * from.line_step;
      T* target = output + target_start * output_parts + first * to.line_step;
      if (source == target && count % kernel.lanes != 0) {
        run_in_place(kernel, arguments, problem.length, target, count);
      } else {
        kernel.run(arguments, source, target, count);
      }
    }
  };
  parallel_for(runs.size() * blocks,
               kPointNanoseconds * static_cast<double>(problem.length * kernel.lanes), run_blocks);
  return true;
}

}  // namespace

bool run_short(const Problem& problem) {
  const bool to_real = problem.kind == Kind::to_real;
  if (problem.length > kShortLengths.back() || problem.output.imaginary != nullptr ||
      problem.input.part_type() != problem.output.part_type() ||
      (to_real && !problem.input.is_interleaved()) ||
      problem.points_in() < (to_real ? problem.length / 2 + 1 : problem.length)) {
    return false;
  }
  return (problem.output.part_type() == DType::float64 ? run_in<double> : run_in<float>)(problem);
}

}  // namespace planish::cpu::fft
