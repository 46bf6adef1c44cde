// Puts a problem in a form that the FFT shader reads and writes at full speed. A group goes along
// its lines, or across them along the innermost axis of the batch.
#include "gpu/fft/fft.h"

#include "core/views.h"
#include "gpu/elements/elements.h"
#include "gpu/fft/launch.h"
#include "gpu/fft/pass_planner.h"

namespace planish::gpu::fft {
namespace {

using fourier::Problem;

// A group has enough lines to reach neighbours that are this far apart in the batch.
constexpr int64_t kMostLinesBetween = 4;

// The same values, laid out in the order of the axes of `model`.
Array copy_ordered_as(const Array& array, const Array& model) {
  const Dims order = axis_order(model.layout());
  const Array source = array.transpose(order);
  const Array copy = Array::empty(source.shape(), source.dtype(), source.device());
  convert(source, copy, false);
  return copy.transpose(inverse_order(order));
}

void run_on_copy(Problem problem, fourier::TableFft table_fft) {
  const Array& output = *problem.output.array;
  const Array copy = copy_ordered_as(*problem.input.array, output);
  std::optional<Array> imaginary;
  if (problem.input.imaginary != nullptr)
    imaginary = copy_ordered_as(*problem.input.imaginary, output);
  problem.input = {&copy, imaginary ? &*imaginary : nullptr};
  launch({problem, table_fft});
}

}  // namespace

void run(const Problem& problem, fourier::TableFft table_fft) {
  const Array& input = *problem.input.array;
  const bool has_planes = problem.output.imaginary != nullptr;
  if (problem.length == 1 && input.shape()[problem.axis] == 1 && problem.scale == 1 &&
      !has_planes) {
    return convert(input, *problem.output.array, false);
  }

  Job job{problem, table_fft};
  Dims& shape = job.batch.shape;
  auto& [to, from] = job.batch.strides;
  const int last = shape.size() - 1;
  const int densest = job.batch.transposed_axis() < 0 ? last : job.batch.transposed_axis();
  const bool loads_across = std::abs(from[densest]) < std::abs(input.strides()[problem.axis]);
  const bool stores_across =
      std::abs(to[last]) < std::abs(problem.output.array->strides()[problem.axis]);
  if (loads_across && !stores_across) {
    for (Dims* dims : {&shape, &to, &from}) std::swap((*dims)[densest], dims->back());
  }

  // A group cannot go across two axes. Nor can a pass over columns read along and write across.
  int64_t lines_between = 1;  // from one of the input's neighbours to the next
  for (int axis = densest + 1; axis <= last; ++axis) lines_between *= shape[axis];
  const bool needs_columns_across =
      problem.length > kMostPointsInColumn && shape[last] >= kFewestLinesSideBySide;
  const bool is_scattered =
      stores_across && (loads_across ? lines_between > kMostLinesBetween : needs_columns_across);
  if (is_scattered &&
      input.size() >= Context::of(input.device()).profile().elements.worth_second_pass) {
    run_on_copy(problem, table_fft);
  } else {
    launch(job);
  }
}

bool run_matrices(const Problem& rows, int column_axis) {
  const int64_t points = rows.length * rows.output.array->shape()[column_axis];
  if (points > kMaxPointsInGroup || points == rows.length || rows.length == 1) return false;
  const auto as_lines = [&](const Array& array) -> std::optional<Array> {
    Layout layout = array.layout();
    if (layout.strides[column_axis] != rows.length * layout.strides[rows.axis]) return std::nullopt;
    layout.shape[rows.axis] = points;
    layout.shape[column_axis] = 1;
    return array.with_layout(layout);
  };
  const std::optional<Array> input = as_lines(*rows.input.array);
  const std::optional<Array> output = as_lines(*rows.output.array);
  return input && output &&
         launch(
             {.problem =
                  {rows.kind, rows.inverse, points, rows.axis, rows.scale, {&*input}, {&*output}},
              .row_points = static_cast<uint16_t>(rows.length)});
}

}  // namespace planish::gpu::fft
