// sosfilt and its stream.
//
// The filter is linear, so a line can be cut into segments that are filtered at the same time:
//   ends = [final states of each segment, filtered from rest]
//   starts[k + 1] = transition @ starts[k] + ends[k]
//   y = [each segment, filtered from starts[k]]
// where `transition` is what a segment of silence does to the states.
#include <algorithm>
#include <cmath>
#include <vector>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "cpu/signal/cascade.h"
#include "gpu/signal/filters.h"
#include "ops/signal/audio.h"
#include "ops/signal/lines.h"
#include "planish/signal.h"

namespace planish::signal {
namespace {

using Sections = std::vector<Biquad<double>>;

// Long enough to repay the step between segments, whole vectors, and no multiple of a cache's way.
constexpr int64_t kSegmentLength = 1040;
constexpr int64_t kShortestSegment = 64;
// Fewer would not repay the second pass and the transition.
constexpr int64_t kLeastSegments = 6;
constexpr int64_t kMostChannels = 8;

Array host_doubles(const Array& values) {
  return dense_copy(values.to(Device::cpu), DType::float64);
}

Array zeros(const Dims& shape) {
  Array array = Array::empty(shape, DType::float64);
  std::fill_n(array.data<double>(), array.size(), 0.0);
  return array;
}

// A float64 copy, of shape (sections, 6).
Array checked_sos(std::string_view function, const Array& sos) {
  check_real(function, "sos", sos);
  if (sos.rank() < 1 || sos.rank() > 2 || sos.shape().back() != 6 || sos.size() == 0) {
    fail<ValueError>(function, "sos must have the shape (sections, 6), got ", sos.shape());
  }
  Array rows = host_doubles(sos).reshape({-1, 6});
  for (int64_t index = 0; index < rows.size(); ++index) {
    const double value = rows.data<double>()[index];
    if (!std::isfinite(value) || (index % 6 == 3 && value != 1)) {
      fail<ValueError>(function, "sos must be finite, with ones in column 3, but sos[", index / 6,
                       ", ", index % 6, "] is ", value);
    }
  }
  return rows;
}

Sections sections_of(const Array& sos) {
  Sections sections;
  for (int64_t index = 0; index < sos.shape()[0]; ++index) {
    const double* row = sos.data<double>() + 6 * index;
    sections.push_back({row[0], row[1], row[2], row[4], row[5]});
  }
  return sections;
}

// A GPU's thread takes far longer over a sample than a core does, so fewer samples are cut finer.
// This balances its time over one segment with the host's over the steps between all of them.
int64_t segment_length_on_gpu(int64_t samples) {
  const auto balanced = static_cast<int64_t>(std::sqrt(samples / 3.0));
  return std::clamp<int64_t>(round_up(balanced, 16), kShortestSegment, kSegmentLength);
}

// Row i is what becomes of state i. Empty for an unstable filter, whose powers may overflow.
std::vector<double> transition_of(const Sections& sections, int64_t length) {
  constexpr double kOnTheCircle = 1 + 1e-9;
  for (const auto& section : sections) {
    if (std::abs(section.a2) > kOnTheCircle || std::abs(section.a1) > kOnTheCircle + section.a2) {
      return {};
    }
  }
  const int64_t order = 2 * std::ssize(sections);
  std::vector<double> matrix(order * order);
  for (int64_t i = 0; i < order; ++i) matrix[i * order + i] = 1;
  cpu::signal::run_cascade({sections, zeros({order, length}), nullptr, length, 1, matrix, true});
  return matrix;
}

// Replaces each segment's final states from rest by its true first ones.
void carry(std::span<const double> transition, std::span<const double> initial,
           std::span<double> states) {
  const size_t order = initial.size();
  std::vector<double> next(initial.begin(), initial.end());
  for (size_t first = 0; first < states.size(); first += order) {
    double* starts = &states[first];
    std::swap_ranges(next.begin(), next.end(), starts);
    for (size_t from = 0; from < order; ++from) {
      // A section does not reach those before it.
      for (size_t to = from / 2 * 2; to < order; ++to) {
        next[to] += transition[from * order + to] * starts[from];
      }
    }
  }
}

// `kept` is (lines, sections, 2). It has the first states, and gets the last. Null is rest.
void filter_lines(const Sections& sections, const Array& input, const Array& output, double* kept) {
  const bool on_cpu = input.device() == Device::cpu;
  const auto run = on_cpu ? cpu::signal::run_cascade : gpu::signal::run_cascade;
  const int64_t lines = input.shape()[0];
  const int64_t length = input.shape()[1];
  const int64_t order = 2 * std::ssize(sections);
  const int64_t cut_length = on_cpu ? kSegmentLength : segment_length_on_gpu(input.size());
  const bool cuts =
      length >= kLeastSegments * cut_length && !(on_cpu && cpu::signal::are_enough_lines(lines));
  const std::vector<double> transition =
      cuts ? transition_of(sections, cut_length) : std::vector<double>();
  const int64_t segment_length = transition.empty() ? length : cut_length;
  const int64_t segments = ceil_div(length, segment_length);
  const int64_t in_line = segments * order;
  std::vector<double> states(lines * in_line);
  if (segments > 1) {
    (on_cpu ? cpu::signal::find_end_states
            : run)({sections, input, nullptr, segment_length, segments, states, true});
    const std::vector<double> rest(order);
    parallel_for(lines, static_cast<double>(in_line * order), [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const double* initial = kept != nullptr ? kept + line * order : rest.data();
        carry(transition, {initial, rest.size()},
              std::span(states).subspan(line * in_line, in_line));
      }
    });
  } else if (kept != nullptr) {
    std::copy_n(kept, states.size(), states.begin());
  }
  run({sections, input, &output, segment_length, segments, states, kept != nullptr});
  for (int64_t line = 0; kept != nullptr && line < lines; ++line) {
    std::copy_n(&states[(line + 1) * in_line - order], order, kept + line * order);
  }
}

// The states have x's batch, and then (sections, 2).
Dims states_shape(const Array& sos, const Array& x, int axis) {
  Dims shape = x.shape();
  shape.erase(axis);
  shape.push_back(sos.shape()[0]);
  shape.push_back(2);
  return shape;
}

// Its Carry is an Array of the states, as in_parts() arranges them.
struct Sosfilt final : Copyable<Sosfilt> {
  Sosfilt(std::string_view function, const Array& sos, int64_t axis)
      : Copyable(function), sos(checked_sos(function, sos)), axis(axis) {}

  Signature infer(Operands inputs, const Stretch& stretch) const override {
    const Array& x = *inputs[0];
    const std::string_view argument = stretch.frames ? "chunk" : "x";
    time_axis(name, argument, x, axis, stretch.frames ? 0 : kMostChannels);
    const Spec result{x.shape(), filtered_dtype(x)};
    // With no cost, it never moves to a GPU unasked, which it would have to wait for.
    return {result, {.double_precision = is_double_precision(result.dtype)}};
  }

  void run(Call& call, Operands inputs) const override {
    const Array& x = *inputs[0];
    const int time = normalize_axis(name, axis, x.rank());
    filter_dense_lines(call, x, time, [&](const Array& input, const Array& output) {
      Carry* carry = call.stretch().carry;
      if (carry == nullptr) return filter_lines(sections_of(sos), input, output, nullptr);
      const auto* before = static_cast<const Array*>(carry->before.get());
      const Array states =
          before != nullptr ? host_doubles(*before) : zeros({input.shape()[0], sos.shape()[0], 2});
      filter_lines(sections_of(sos), input, output, states.data<double>());
      carry->after = std::make_shared<Array>(states);
    });
  }

  std::vector<Keyword> keywords() const override {
    return {{"sos", sos}, {"x", Keyword::Operand{0}}, {"axis", axis}};
  }

  std::optional<Sliding> sliding(Operands inputs) const override {
    const int time = normalize_axis(name, axis, inputs[0]->rank());
    return Sliding{time, time, filtered_dtype(*inputs[0])};
  }

  bool needs_carry() const override { return true; }

  Array sos;
  int64_t axis;
};

// A view of the states as scipy has them: the sections, and then x's axes, with 2 for time.
Array as_in_scipy(const Array& states, int axis) {
  const int batch = states.rank() - 2;
  Dims order{batch};
  for (int other = 0; other < batch; ++other) order.push_back(other);
  order.insert(axis + 1, batch + 1);
  return states.transpose(order);
}

}  // namespace

Array sosfilt(const Array& sos, const Array& x, int64_t axis, const Placement& placement) {
  return execute(Sosfilt("sosfilt", sos, axis), std::array{&x}, placement);
}

std::pair<Array, Array> sosfilt(const Array& sos, const Array& x, const Array& zi, int64_t axis,
                                const Placement& placement) {
  constexpr std::string_view kName = "sosfilt";
  if (is_placeholder(&x))
    fail<TypeError>(kName,
                    "a call with zi cannot be traced: leave it out, and stream the function");
  if (!is_complex(x)) check_real(kName, "zi", zi);
  const int time = normalize_axis(kName, axis, x.rank());
  const Sosfilt filter(kName, sos, time);
  const Array states = Array::empty(states_shape(filter.sos, x, time),
                                    is_complex(x) ? DType::complex128 : DType::float64);
  const Array seen = as_in_scipy(states, time);
  if (zi.shape() != seen.shape()) {
    fail<ValueError>(kName, "zi must have the shape ", seen.shape(), ", got ", zi.shape());
  }
  seen.assign(zi);
  const Array parts = in_parts(states, 2);
  Carry carry(std::make_shared<Array>(host_doubles(parts)));
  const Array y = execute(filter, std::array{&x}, placement, {.carry = &carry});
  parts.assign(*static_cast<const Array*>(carry.after.get()));
  return {y, dense_copy(seen, seen.dtype())};
}

SosfiltStream::SosfiltStream(const Array& sos, int64_t axis)
    : Stream(std::make_shared<Sosfilt>("SosfiltStream", sos, axis)) {}

}  // namespace planish::signal
