// Shares a problem's lines among threads.
#include "cpu/fft/fft.h"

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/fft/signals.h"
#include "cpu/fft/slabs.h"
#include "cpu/fft/transform.h"

namespace planish::cpu::fft {
namespace {

using fourier::Operand;
using fourier::Problem;

// Under this size, setting up a copy costs more than reading points one by one.
constexpr int64_t kSmallestRegrouped = 1024;

template <class T>
std::pair<Signal<T>, Signal<T>> signals_of(const Problem& problem) {
  Signal<T> input = signal_of<T>(problem.input, problem.axis, problem.points_in());
  Signal<T> output = signal_of<T>(problem.output, problem.axis, problem.points_out());
  output.scale = static_cast<T>(problem.scale);
  adapt_to_real(problem.kind, problem.length, input, output);
  return {input, output};
}

// The batch axis whose lines are done together: the innermost, unless it is too short to fill
// the lanes and another is longer.
int run_axis_of(const Loop<2>& batch, int lanes) {
  if (2 * batch.shape.back() >= lanes) return batch.shape.size() - 1;
  return static_cast<int>(std::ranges::max_element(batch.shape) - batch.shape.begin());
}

bool is_strided(const Operand& operand, int axis) {
  return operand.array->strides()[axis] != 1 && operand.array->shape()[axis] > 1;
}

template <class T>
void run_lines(const Problem& problem) {
  const int lanes = Machine::here<T>().lanes;
  Loop<2> runs = problem.batch();
  const int run_axis = run_axis_of(runs, lanes);
  const int64_t run_length = std::exchange(runs.shape[run_axis], 1);
  const int output_parts = problem.output.parts_per_element();
  const int input_parts = problem.input.parts_per_element();
  const int64_t output_step = runs.strides[0][run_axis] * output_parts;
  const int64_t input_step = runs.strides[1][run_axis] * input_parts;

  const std::pair<Signal<T>, Signal<T>> signals = signals_of<T>(problem);
  const int strided_sides =
      is_strided(problem.input, problem.axis) + is_strided(problem.output, problem.axis);
  const auto transform = Transform<T>::get(
      key_for<T>(problem.kind, problem.inverse, problem.length, run_length, strided_sides));
  trace_algorithm(transform->name());

  const int group = transform->lines_at_once();
  const int64_t groups_in_run = ceil_div(run_length, group);
  const auto run_groups = [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t run = begin / groups_in_run;
      const int64_t stop = std::min(end, (run + 1) * groups_in_run);
      const int64_t line = (begin - run * groups_in_run) * group;
      const auto [to, from] = runs.offsets_at(run);
      transform->run({signals.first.moved(from * input_parts + line * input_step), input_step},
                     {signals.second.moved(to * output_parts + line * output_step), output_step},
                     std::min((stop - begin) * group, run_length - line));
      begin = stop;
    }
  };

  const int64_t groups = runs.size() * groups_in_run;
  if (group > 1) return parallel_for(groups, transform->nanoseconds(), run_groups);
  parallel_for_nested(groups, transform->nanoseconds(), run_groups);
}

// Strided lines are left as they are if enough of them lie side by side to fill the lanes.
template <class T>
Regrouped what_to_regroup(const Problem& problem) {
  const Regrouped strided = {is_strided(problem.input, problem.axis),
                             is_strided(problem.output, problem.axis)};
  if (!(strided.input || strided.output) || problem.output.array->size() < kSmallestRegrouped ||
      problem.input.array->size() == 0 || problem.output.imaginary != nullptr) {
    return {};
  }
  const Loop<2> batch = problem.batch();
  const int64_t lines = batch.shape.back();
  const int at_once = key_for<T>(problem.kind, false, problem.length, lines, 1).lines_at_once;
  const auto lacks_neighbours = [&](const Operand& operand, const Dims& strides) {
    return 2 * at_once <= Machine::here<T>().lanes ||
           std::abs(strides.back()) > std::abs(operand.array->strides()[problem.axis]);
  };
  const Regrouped lacking = {strided.input && lacks_neighbours(problem.input, batch.strides[1]),
                             strided.output && lacks_neighbours(problem.output, batch.strides[0])};
  // Slabs that suit one side would take the other's neighbours away.
  const bool would_spoil = strided.input && strided.output && lacking.input != lacking.output;
  return would_spoil ? Regrouped{} : lacking;
}

template <class T>
void run_in(const Problem& problem) {
  const Regrouped regrouped = what_to_regroup<T>(problem);
  if (regrouped.input || regrouped.output) return run_in_slabs(problem, regrouped, run_lines<T>);
  run_lines<T>(problem);
}

}  // namespace

void run(const Problem& problem) {
  if (problem.output.part_type() == DType::float64) {
    run_in<double>(problem);
  } else {
    run_in<float>(problem);
  }
}

void transform_table(std::span<Complex<double>> table) {
  const Signal<double> signal = Signal<double>::of(table.data(), std::ssize(table));
  const TransformKey key = {.length = std::ssize(table), .kind = Kind::complex, .is_double = true};
  Transform<double>(key).run({signal}, {signal}, 1);
}

}  // namespace planish::cpu::fft
