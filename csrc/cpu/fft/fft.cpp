// Shares a problem's lines among threads. Those with gaps between their points that are too few or
// too long to be done side by side, as the channels of interleaved stereo are, are buffered: a part
// of the batch at a time is copied to dense rows, transformed there, and copied out.
#include "cpu/fft/fft.h"

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/elements/elements.h"
#include "cpu/fft/runs.h"
#include "cpu/fft/short_transform.h"
#include "cpu/fft/transform.h"

namespace planish::cpu::fft {
namespace {

using fourier::Operand;
using fourier::Problem;

// Under this size, setting up a copy costs more than reading points one by one.
constexpr int64_t kSmallestBuffered = 1024;

// Up to this length, whole complex points are gathered into the lanes as quickly as they are
// copied.
constexpr int64_t kLongestGathered = 512;

// A buffer stays in level 2 cache if it can. But it takes enough lines to fill the lanes, unless
// they are too long for that, and to take whole cache lines from lines that are side by side.
constexpr int64_t kBufferPoints = 16384;
constexpr int64_t kFullWidth = 16;

constexpr double kPointNanoseconds = 2;

bool is_strided(const Operand& operand, int axis) {
  return operand.array->strides()[axis] != 1 && operand.array->shape()[axis] > 1;
}

Loop<2> batch_in_parts(const Problem& problem) {
  Loop<2> batch = problem.batch();
  for (int64_t& stride : batch.strides[0]) stride *= problem.output.parts_per_element();
  for (int64_t& stride : batch.strides[1]) stride *= problem.input.parts_per_element();
  return batch;
}

// A problem whose lines are transformed where they lie.
template <class T>
class Unbuffered {
 public:
  explicit Unbuffered(const Problem& problem)
      : runs_(batch_in_parts(problem), problem.length, Machine::here<T>().lanes),
        input_(signal_of<T>(problem.input, problem.axis, problem.points_in())),
        output_(signal_of<T>(problem.output, problem.axis, problem.points_out())) {
    output_.scale = static_cast<T>(problem.scale);
    adapt_to_real(problem.kind, problem.length, input_, output_);
    const int strided_sides =
        is_strided(problem.input, problem.axis) + is_strided(problem.output, problem.axis);
    transform_ = Transform<T>::get(
        key_for<T>(problem.kind, problem.inverse, problem.length, runs_.length(), strided_sides));
  }

  void run() const { (*this)(input_.re, output_.re); }

  void operator()(std::byte* input, std::byte* output) const {
    trace_algorithm(transform_->name());
    runs_.run(*transform_, at(input, input_), at(output, output_));
  }

 private:
  static Signal<T> at(std::byte* address, Signal<T> signal) {
    signal.im = address + (signal.im - signal.re);
    signal.re = address;
    return signal;
  }

  Runs runs_;
  Signal<T> input_;
  Signal<T> output_;
  std::shared_ptr<const Transform<T>> transform_;
};

struct Buffered {
  bool input;
  bool output;
};

// A box of lines from the two innermost axes of a batch.
struct Box {
  int64_t outer;
  int64_t inner;
};

Box largest_box(Box whole, int64_t length, bool is_side_by_side) {
  const int64_t fitting = kBufferPoints / length;
  if (fitting == 0 && !is_side_by_side) return {1, 1};
  const int64_t inner = std::min(whole.inner, std::max(fitting - fitting % kFullWidth, kFullWidth));
  return {std::clamp<int64_t>(fitting / inner, 1, whole.outer), inner};
}

// The arrays have the axes outer, inner and points.
template <class T>
void run_box(Problem problem, const Array& input, const Array& output, Buffered buffered) {
  Array source = input;
  if (buffered.input) {
    source = Array::empty(input.shape(), input.dtype());
    convert(input, source, false);
  }
  Array target = output;
  if (buffered.output) {
    const bool in_place =
        buffered.input && source.shape() == output.shape() && source.dtype() == output.dtype();
    target = in_place ? source : Array::empty(output.shape(), output.dtype());
  }
  problem.axis = 2;
  problem.input = {&source};
  problem.output = {&target};
  Unbuffered<T>(problem).run();
  if (buffered.output) convert(target, output, false);
}

template <class T>
void run_buffered(const Problem& problem, Buffered buffered) {
  trace_algorithm("slabs");
  const Untraced each_box;
  const Array& input = *problem.input.array;
  const Array& output = *problem.output.array;
  Dims lines = output.shape();
  lines[problem.axis] = 1;

  // Operand 0 decides which lines are neighbours.
  const Dims& leading = (buffered.input ? input : output).strides();
  Loop<3> batch = coalesce<3>(lines, {&leading, &input.strides(), &output.strides()});
  if (batch.shape.size() == 1) {
    batch.shape.insert(0, 1);
    for (Dims& strides : batch.strides) strides.insert(0, 0);
  }
  const int last = batch.shape.size() - 1;
  const Box whole = {batch.shape[last - 1], batch.shape[last]};
  const bool is_side_by_side = std::abs(batch.strides[0][last]) < std::abs(leading[problem.axis]);
  const Box full = largest_box(whole, problem.length, is_side_by_side);
  const Box count = {ceil_div(whole.outer, full.outer), ceil_div(whole.inner, full.inner)};

  const auto run_boxes = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t plane = index / (count.outer * count.inner);
      const Box first = {index / count.inner % count.outer * full.outer,
                         index % count.inner * full.inner};
      const Box box = {std::min(full.outer, whole.outer - first.outer),
                       std::min(full.inner, whole.inner - first.inner)};
      const int64_t line = (plane * whole.outer + first.outer) * whole.inner + first.inner;
      const auto view = [&](const Array& array, int operand, int64_t points) {
        const Dims& steps = batch.strides[operand];
        return array.with_layout({{box.outer, box.inner, points},
                                  {steps[last - 1], steps[last], array.strides()[problem.axis]},
                                  array.offset() + batch.offsets_at(line)[operand]});
      };
      run_box<T>(problem, view(input, 1, problem.points_in()),
                 view(output, 2, problem.points_out()), buffered);
    }
  };
  const int64_t boxes = batch.size() / (whole.outer * whole.inner) * count.outer * count.inner;
  const auto points = static_cast<double>(full.outer * full.inner * problem.length);
  parallel_for_nested(boxes, kPointNanoseconds * points, run_boxes);
}

// Strided lines are left as they are if enough of them lie side by side to fill the lanes.
template <class T>
Buffered what_to_buffer(const Problem& problem) {
  const Buffered strided = {is_strided(problem.input, problem.axis),
                            is_strided(problem.output, problem.axis)};
  if (!(strided.input || strided.output) || problem.output.array->size() < kSmallestBuffered ||
      problem.input.array->size() == 0 || problem.output.imaginary != nullptr) {
    return {};
  }
  const Loop<2> batch = problem.batch();
  const int64_t lines = Runs(batch, problem.length, Machine::here<T>().lanes).length();
  const int at_once = key_for<T>(problem.kind, false, problem.length, lines, 1).lines_at_once;
  const auto lacks_neighbours = [&](const Operand& operand, const Dims& strides) {
    if (2 * at_once <= Machine::here<T>().lanes) return true;
    if (operand.is_interleaved() && problem.length <= kLongestGathered) return false;
    return std::abs(strides.back()) > std::abs(operand.array->strides()[problem.axis]);
  };
  const Buffered lacking = {strided.input && lacks_neighbours(problem.input, batch.strides[1]),
                            strided.output && lacks_neighbours(problem.output, batch.strides[0])};
  // Buffers that suit one side would take the other's neighbours away.
  const bool would_spoil = strided.input && strided.output && lacking.input != lacking.output;
  return would_spoil ? Buffered{} : lacking;
}

template <class T>
void run_in(const Problem& problem) {
  const Buffered buffered = what_to_buffer<T>(problem);
  if (buffered.input || buffered.output) return run_buffered<T>(problem, buffered);
  Unbuffered<T>(problem).run();
}

template <class T>
Prepared prepare_in(const Problem& problem) {
  const Buffered buffered = what_to_buffer<T>(problem);
  return buffered.input || buffered.output ? Prepared() : Unbuffered<T>(problem);
}

}  // namespace

Prepared prepare(const Problem& problem) {
  if (problem.length <= kShortLengths.back() && problem.batch().size() > 1) return {};
  return (problem.output.part_type() == DType::float64 ? prepare_in<double>
                                                       : prepare_in<float>)(problem);
}

void run(const Problem& problem) {
  if (run_short(problem)) return;
  (problem.output.part_type() == DType::float64 ? run_in<double> : run_in<float>)(problem);
}

void transform_table(std::span<Complex<double>> table) {
  const Signal<double> signal = Signal<double>::of(table.data(), std::ssize(table));
  const TransformKey key = {.length = std::ssize(table), .kind = Kind::complex, .is_double = true};
  Transform<double>(key).run({signal}, {signal}, 1);
}

}  // namespace planish::cpu::fft
