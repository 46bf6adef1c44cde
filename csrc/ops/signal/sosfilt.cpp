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

// Long enough to repay the step between segments, and no multiple of a cache's way.
constexpr int64_t kSegmentLength = 1040;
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

// Row i is what becomes of state i. Empty for an unstable filter, whose powers may overflow.
std::vector<double> transition_of(const Sections& sections) {
  constexpr double kOnTheCircle = 1 + 1e-9;
  for (const auto& section : sections) {
    if (std::abs(section.a2) > kOnTheCircle || std::abs(section.a1) > kOnTheCircle + section.a2) {
      return {};
    }
  }
  const int64_t order = 2 * std::ssize(sections);
  std::vector<double> matrix(order * order);
  for (int64_t i = 0; i < order; ++i) matrix[i * order + i] = 1;
  cpu::signal::run_cascade(
      {sections, zeros({order, kSegmentLength}), nullptr, kSegmentLength, 1, matrix, true});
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
  const auto run =
      input.device() == Device::cpu ? cpu::signal::run_cascade : gpu::signal::run_cascade;
  const int64_t lines = input.shape()[0];
  const int64_t length = input.shape()[1];
  const int64_t order = 2 * std::ssize(sections);
  const std::vector<double> transition =
      length >= kLeastSegments * kSegmentLength ? transition_of(sections) : std::vector<double>();
  const int64_t segment_length = transition.empty() ? length : kSegmentLength;
  const int64_t segments = ceil_div(length, segment_length);
  const int64_t in_line = segments * order;
  std::vector<double> states(lines * in_line);
  if (segments > 1) {
    run({sections, input, nullptr, segment_length, segments, states, true});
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

struct Sosfilt final : Copyable<Sosfilt> {
  // `states` is null, or as filter_lines takes it. Such a call cannot be traced.
  Sosfilt(std::string_view function, Array sos, int64_t axis, double* states)
      : Copyable(function), sos(std::move(sos)), axis(axis), states(states) {}

  Signature infer(Operands inputs, const Stretch& /*stretch*/) const override {
    const Array& x = *inputs[0];
    check_real(name, "x", x);
    time_axis(name, "x", x, axis, kMostChannels);
    const Spec result{x.shape(), real_result_of(float_holding(x.dtype()))};
    // With no cost, it never moves to a GPU unasked, which it would have to wait for.
    return {result, {.double_precision = result.dtype == DType::float64}};
  }

  void run(Call& call, Operands inputs) const override {
    const Array& x = *inputs[0];
    filter_dense_lines(call, x, normalize_axis(name, axis, x.rank()),
                       [&](const Array& input, const Array& output) {
                         filter_lines(sections_of(sos), input, output, states);
                       });
  }

  std::vector<Keyword> keywords() const override {
    return {{"sos", sos}, {"x", Keyword::Operand{0}}, {"axis", axis}};
  }

  Array sos;
  int64_t axis;
  double* states;
};

// The shape in which filter_lines takes the states: x's batch, and then (sections, 2).
Dims states_shape(const Array& sos, const Array& x, int axis) {
  Dims shape = x.shape();
  shape.erase(axis);
  shape.push_back(sos.shape()[0]);
  shape.push_back(2);
  return shape;
}

// A view of those as scipy has them: the sections, and then x's axes, with 2 for time.
Array as_in_scipy(const Array& states, int axis) {
  const int batch = states.rank() - 2;
  Dims order{batch};
  for (int other = 0; other < batch; ++other) order.push_back(other);
  order.insert(axis + 1, batch + 1);
  return states.transpose(order);
}

void check_untraced(std::string_view function, const Array& x) {
  if (is_placeholder(&x)) fail<TypeError>(function, "a filter that keeps states cannot be traced");
}

}  // namespace

Array sosfilt(const Array& sos, const Array& x, int64_t axis, const Placement& placement) {
  return execute(Sosfilt("sosfilt", checked_sos("sosfilt", sos), axis, nullptr), std::array{&x},
                 placement);
}

std::pair<Array, Array> sosfilt(const Array& sos, const Array& x, const Array& zi, int64_t axis,
                                const Placement& placement) {
  constexpr std::string_view kName = "sosfilt";
  check_untraced(kName, x);
  check_real(kName, "zi", zi);
  const Array rows = checked_sos(kName, sos);
  const int time = normalize_axis(kName, axis, x.rank());
  const Array states = Array::empty(states_shape(rows, x, time), DType::float64);
  const Array zf = as_in_scipy(states, time);
  if (zi.shape() != zf.shape()) {
    fail<ValueError>(kName, "zi must have the shape ", zf.shape(), ", got ", zi.shape());
  }
  zf.assign(zi);
  const Array y =
      execute(Sosfilt(kName, rows, time, states.data<double>()), std::array{&x}, placement);
  return {y, host_doubles(zf)};
}

SosfiltStream::SosfiltStream(const Array& sos, int64_t axis)
    : sos_(checked_sos("SosfiltStream", sos)), axis_(axis) {}

Array SosfiltStream::operator()(const Array& chunk, const Placement& placement) {
  constexpr std::string_view kName = "SosfiltStream";
  check_untraced(kName, chunk);
  const int time = normalize_axis(kName, axis_, chunk.rank());
  const ChunkForm form = form_.followed_by(kName, chunk, time);
  const Array states =
      form_.has_begun() ? host_doubles(*states_) : zeros(states_shape(sos_, chunk, time));
  Array y =
      execute(Sosfilt(kName, sos_, time, states.data<double>()), std::array{&chunk}, placement);
  form_ = form;
  states_ = states;
  return y;
}

Array SosfiltStream::flush(const Placement& placement) {
  const Array none = form_.empty_chunk("SosfiltStream");
  const int time = normalize_axis("SosfiltStream", axis_, none.rank());
  Array y = execute(Sosfilt("SosfiltStream", sos_, time, nullptr), std::array{&none}, placement);
  reset();
  return y;
}

}  // namespace planish::signal
