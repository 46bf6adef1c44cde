#include "cpu/fft/transform.h"

#include "core/arithmetic.h"
#include "core/cache.h"

namespace planish::cpu::fft {
namespace {

// A four-step transform's passes are a few butterflies long, so one ends before the next can
// overlap with it.
constexpr double kShortPassPenalty = 1.45;

// A fused step takes many lines at once, which saves each about this many calls.
constexpr double kSharedCalls = 1.5;

// Short lines are done this many bytes at a time, which spreads the cost of a call.
constexpr size_t kBytesInCall = 16 << 10;

// The lines of a block that fills a multiple of this overflow the sets of the level 1 cache.
constexpr size_t kConflictingBytes = 64 << 10;

// With a line in each lane, a thread's work space is as large as that many lines. Past the level 2
// cache that is worth it only for strided lines, and only up to this size.
constexpr int64_t kLargestWorkBytes = 16 << 20;

// What is left of a plan's cost on real data of odd length. A large prime saves nothing.
double real_share(const LanePlan& plan) {
  constexpr double kPrunedShare = 0.65;
  return plan.radices.size() == 1 && !has_kernel(plan.length) ? 1 : kPrunedShare;
}

}  // namespace

template <class T>
TransformKey key_for(Kind kind, bool inverse, int64_t length, int64_t lines, int strided_sides) {
  const int lanes = Machine::here<T>().lanes;
  const int64_t points = kind != Kind::complex && length % 2 == 0 ? length / 2 : length;
  const int64_t work_bytes = points * lanes * sizeof(Complex<T>);
  const bool fits = work_bytes <= profile().l2_bytes ||
                    (work_bytes <= kLargestWorkBytes && strided_sides > 0 && lines > lanes);
  const int64_t lines_at_once = ceil_div(lines, ceil_div(lines, lanes));
  return {.length = length,
          .kind = kind,
          .inverse = inverse,
          .is_double = sizeof(T) == 8,
          .lines_at_once = static_cast<uint8_t>(fits ? lines_at_once : 0),
          .strided_sides = static_cast<uint8_t>(strided_sides)};
}

template <class T>
std::shared_ptr<const Transform<T>> Transform<T>::get(const TransformKey& key) {
  const struct {
    TransformKey transform;
    const CpuProfile* profile;
  } whole{key, &profile()};
  return fourier::host_plan_cache().get<Transform>(key_of(whole), [&] { return Transform(key); });
}

template <class T>
Transform<T>::Transform(const TransformKey& key) {
  const bool is_halved = key.kind != Kind::complex && key.length % 2 == 0;
  points_ = is_halved ? key.length / 2 : key.length;
  if (is_halved) postprocess_.emplace(key.kind, points_, key.inverse);

  const Machine machine = Machine::here<T>();
  const FftCycles& cycles = machine.cycles();
  const auto points = static_cast<double>(points_);
  const double postprocess_cost = is_halved ? points * cycles.postprocess : 0;
  const int64_t bins = key.kind == Kind::complex || is_halved ? points_ : points_ / 2 + 1;

  LanePlanner planner(machine);
  const LinePlan line =
      plan_line(planner, points_, points_ + bins, bins == points_ && key.strided_sides == 0);
  const bool shares_calls = !is_halved && key.strided_sides == 0 && key.lines_at_once > 1 &&
                            line.algorithm == LinePlan::Algorithm::four_step &&
                            is_fused(machine, line.matrix.down, line.matrix.along);
  const double line_cost = line.cost - (shares_calls ? kSharedCalls * cycles.call : 0);
  const double along_cost = kShortPassPenalty * line_cost + 1.5 * postprocess_cost / machine.lanes +
                            key.strided_sides * points * cycles.strided_point;
  nanoseconds_ = along_cost * cycles.nanoseconds_each;

  if (key.lines_at_once > 0) {
    const LanePlan& lanes = planner.plan(points_);
    const bool conflicts = points_ * sizeof(Complex<T>) * machine.lanes % kConflictingBytes == 0;
    const double transposed = cycles.transposed * (conflicts ? 2 : 1);
    const double moves = key.strided_sides * cycles.copied + (2 - key.strided_sides) * transposed;
    const double share = bins == points_ ? 1 : real_share(lanes);
    const double across_cost =
        share * lanes.cost + cycles.block + postprocess_cost + points * moves;
    if (across_cost < along_cost * key.lines_at_once) {
      across_.emplace(lanes, key.kind, key.inverse, postprocess_, key.strided_sides > 0);
      nanoseconds_ = across_cost * cycles.nanoseconds_each;
      return;
    }
  }
  const int64_t outputs = key.kind == Kind::from_real ? bins : points_;
  lines_in_call_ = static_cast<int>(std::clamp<int64_t>(
      kBytesInCall / (points_ * sizeof(Complex<T>)), 1, LaneTransform<T>::kMostBlocks));
  along_.emplace(line, points_, outputs, key.inverse);
}

template <class T>
size_t Transform<T>::bytes() const {
  return sizeof(*this) + (across_ ? across_->bytes() : along_->bytes()) +
         (postprocess_ ? postprocess_->bytes() : 0);
}

template <class T>
void Transform<T>::run(const Lines<T>& input, const Lines<T>& output, int64_t count,
                       const RunBreaks& breaks) const {
  if (across_) return across_->run(input, output, count, breaks);
  for (int64_t line = 0; line < count; line += lines_in_call_) {
    const auto lines = static_cast<int>(std::min<int64_t>(count - line, lines_in_call_));
    run_along(input.from(line), output.from(line), lines, count - line - lines);
  }
}

// A real transform uses its output as the space between its two steps.
template <class T>
void Transform<T>::run_along(const Lines<T>& input, const Lines<T>& output, int count,
                             int64_t following) const {
  if (!postprocess_) return along_->run(input, output, count, following);
  Lines<T> unscaled = output;
  unscaled.signal.scale = 1;
  if (postprocess_->comes_first()) {
    postprocess_->run(input, unscaled, count);
    along_->run(unscaled, output, count, following);
  } else {
    along_->run(input, output, count, following);
    postprocess_->run(unscaled, unscaled, count);
  }
}

template TransformKey key_for<float>(Kind, bool, int64_t, int64_t, int);
template TransformKey key_for<double>(Kind, bool, int64_t, int64_t, int);
template class Transform<float>;
template class Transform<double>;

}  // namespace planish::cpu::fft
