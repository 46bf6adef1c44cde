#include "core/conv.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/cache.h"

namespace planish::conv {
namespace {

// The CPU keeps all phases of a part in one block of results, which this bounds.
constexpr int64_t kMostPhases = 1024;

// One call may need two forms: its tiles, and the direct sum for what they cannot do.
constexpr size_t kRecentForms = 2;

Cache& spare_forms() {
  return made_once([] { return new Cache("spare packed weights", size_t{128} << 20); });
}

// A part for each phase that has taps, in order. Tap k falls in phase k * dilation % stride.
std::vector<Part> single_phases(const Shape& shape) {
  const int64_t common = std::gcd(shape.stride, shape.dilation);
  const int64_t period = shape.stride / common;
  std::vector<Part> phases;
  for (int64_t tap = 0; tap < std::min(shape.taps, period); ++tap) {
    const int64_t taps = ceil_div(shape.taps - tap, period);
    const int64_t last_tap = tap + (taps - 1) * period;
    phases.push_back({.taps = taps,
                      .dilation = taps == 1 ? 1 : shape.dilation / common,
                      .first_tap = last_tap,
                      .tap_step = -period,
                      .lag = last_tap * shape.dilation / shape.stride,
                      .first_phase = tap * shape.dilation % shape.stride,
                      .output_step = shape.stride});
  }
  std::ranges::sort(phases, {}, &Part::first_phase);
  return phases;
}

bool continues(const Part& part, const Part& next) {
  return next.taps == part.taps && next.lag == part.lag && part.phases < kMostPhases &&
         next.first_tap == part.first_tap + part.phases;
}

}  // namespace

std::vector<Part> parts_of(const Shape& shape) {
  if (!shape.transposed) {
    const int64_t dilation = shape.taps == 1 ? 1 : shape.dilation;
    return {{.taps = shape.taps, .stride = shape.stride, .dilation = dilation}};
  }

  std::vector<Part> parts;
  int64_t covered = 0;
  const auto cover_with_bias = [&](int64_t end) {
    if (end == covered) return;
    parts.push_back(
        {.taps = 0, .phases = end - covered, .first_phase = covered, .output_step = shape.stride});
  };
  for (const Part& phase : single_phases(shape)) {
    cover_with_bias(phase.first_phase);
    if (!parts.empty() && continues(parts.back(), phase)) {
      ++parts.back().phases;
    } else {
      parts.push_back(phase);
    }
    covered = phase.first_phase + 1;
  }
  cover_with_bias(shape.stride);
  return parts;
}

// A lone segment may take most of a transform; of several, halves cost the least.
Segments segments_of(const Part& part, int64_t bins) {
  const int64_t covered = part.span() + 1;
  const int64_t count = covered <= bins * 5 / 8 ? 1 : ceil_div(covered, bins / 2);
  return {bins, count, ceil_div(covered, count)};
}

PackedWeights::~PackedWeights() {
  for (const auto& [form, key] : spare_) spare_forms().take(key_of(key));
}

std::optional<Array> PackedWeights::find(int part, int form) const {
  uint64_t key = 0;
  {
    const std::scoped_lock lock(tables_mutex());
    std::vector<Form>& recent = recent_[part];
    if (const auto found = std::ranges::find(recent, form, &Form::number); found != recent.end()) {
      std::rotate(recent.begin(), found, found + 1);
      return recent.front().values;
    }
    const auto spare = spare_.extract({part, form});
    if (spare.empty()) return std::nullopt;
    key = spare.mapped();
  }
  const auto values = std::static_pointer_cast<Array>(spare_forms().take(key_of(key)));
  return values ? std::optional(keep(part, form, *values)) : std::nullopt;
}

Array PackedWeights::keep(int part, int form, Array values) const {
  static constinit uint64_t last_key = 0;
  uint64_t key = 0;
  std::shared_ptr<Array> oldest;
  {
    const std::scoped_lock lock(tables_mutex());
    std::vector<Form>& recent = recent_[part];
    if (std::ranges::find(recent, form, &Form::number) != recent.end()) return values;
    recent.insert(recent.begin(), {form, values});
    if (recent.size() <= kRecentForms) return values;
    key = spare_[{part, recent.back().number}] = ++last_key;
    oldest = std::make_shared<Array>(std::move(recent.back().values));
    recent.pop_back();
  }
  spare_forms().insert(key_of(key), oldest, oldest->size() * bits_of(oldest->dtype()) / 8);
  return values;
}

WeightStrides Filter::weight_strides() const {
  const int64_t group = shape.outputs * shape.inputs * shape.taps;
  if (shape.transposed) return {group, shape.taps, shape.outputs * shape.taps};
  return {group, shape.inputs * shape.taps, shape.taps};
}

Signal::Signal(const Array& array, ConvLayout layout)
    : array(&array),
      channels(array.shape()[channel_axis(array.rank(), layout)]),
      frames(array.shape()[frame_axis(array.rank(), layout)]),
      channel_stride(array.strides()[channel_axis(array.rank(), layout)]),
      frame_stride(array.strides()[frame_axis(array.rank(), layout)]) {
  if (array.rank() == 3) {
    batch = array.shape()[0];
    batch_stride = array.strides()[0];
  }
}

Pass Job::pass(int part) const {
  Pass pass{filter.parts[part], part, y.frames, -lead, 0};
  if (!filter.shape.transposed) return pass;

  // Positions are counted from the part's first phase, and may be negative.
  const int64_t step = pass.output_step;
  const auto steps_to_reach = [step](int64_t position) {
    return position > 0 ? ceil_div(position, step) : position / step;
  };
  const int64_t first_position = lead - pass.first_phase;
  const int64_t first_frame = steps_to_reach(first_position - (pass.phases - 1));
  pass.frames = steps_to_reach(first_position + y.frames) - first_frame;
  pass.input_start = first_frame - pass.lag;
  pass.output_start = first_frame * step - first_position;
  if (pass.taps == 0) pass.phases = std::min(pass.phases, y.frames - pass.output_start);
  return pass;
}

}  // namespace planish::conv
