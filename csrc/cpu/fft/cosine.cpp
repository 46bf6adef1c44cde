// Cosine and sine transforms. The recipe's sweeps are the load and store stages of its FFT: tables
// of rotations if that has a line in each lane, and otherwise vectors along each line.
#include <numeric>

#include "core/trace.h"
#include "cpu/fft/fft.h"
#include "cpu/fft/rotations.h"
#include "cpu/fft/runs.h"
#include "cpu/fft/transform.h"

namespace planish::cpu::fft {
namespace {

using fourier::CosineKey;
using fourier::CosineRecipe;

// Short lines are swept this many bytes at a time, which spreads the cost of a call.
constexpr int64_t kBytesInCall = 16 << 10;

// Threads share a long line's sweeps in ranges of this many steps.
constexpr int64_t kStepsInRange = 4096;
constexpr double kStepNanoseconds = 0.3;

// With the factors that adapt_to_real() would give the FFT's signals.
CosineRecipe adapted(CosineRecipe recipe) {
  for (Sweep& sweep : recipe.after) {
    for (double& weight : sweep.weights) weight *= real_scale(recipe.fft.kind, recipe.fft.length);
  }
  if (recipe.fft.kind == Kind::to_real && recipe.fft.length % 2 != 0)
    recipe.before[0].weights[0] /= 2;
  return recipe;
}

// A line in each lane. Rows are transposed into a buffer, and lines side by side taken as they are.
template <class T>
class CosineAcross {
 public:
  CosineAcross(const CosineRecipe& recipe, int64_t length, const BatchTransform<T>& fft)
      : length_(static_cast<int>(length)),
        before_(rotations_of<T>(recipe.before, recipe.order)),
        after_(rotations_of<T>(recipe.after, recipe.order)),
        counting_(ceil_div(fft.blocks() * length, 2)) {
    std::iota(counting_.begin(), counting_.end(), 0);
    for (Rotation<T>& rotation : before_) {
      for (int32_t& place : rotation.to) place = fft.input_vector(place);
    }
    for (Rotation<T>& rotation : after_) {
      for (int32_t& place : rotation.from) place = fft.output_vector(place);
    }
  }

  size_t bytes() const {
    return (before_.capacity() + after_.capacity()) * sizeof(Rotation<T>) +
           counting_.size() * sizeof(int32_t);
  }

  void run(const BatchTransform<T>& fft, const Lines<T>& input, const Lines<T>& output,
           int64_t count, const RunBreaks& breaks) const {
    const auto& staging = kernels<StagingKernels<T>>();
    const auto rotate = kernels<RotationKernels<T>>().rotate;
    const int lanes = fft.lanes();
    const Scratch buffer((counting_.size() + fft.blocks()) * 2 * lanes * sizeof(T));
    const Scratch work(fft.blocks() * fft.block_parts() * sizeof(T));
    const Vectors<T> in_work{work.as<T>(), lanes, fft.block_parts()};
    Groups<T> groups({in_pairs(input.signal), input.line_step},
                     {in_pairs(output.signal), output.line_step}, count, breaks, lanes,
                     fft.blocks(), are_consecutive(input) && are_consecutive(output));
    while (groups.next()) {
      const Vectors<T> in_buffer{buffer.as<T>(), lanes,
                                 round_up(length_, groups.is_joined() ? 1 : 2) * lanes};
      const Vectors<T> from = vectors_of(groups, groups.input.lines, in_buffer);
      const Vectors<T> to = vectors_of(groups, groups.output.lines, in_buffer);
      if (from.base == in_buffer.base) move(staging.read_blocks, groups, groups.input, in_buffer);
      rotate(before_, from, in_work, groups.blocks);
      fft.run_in_work(work.as<T>(), groups.blocks);
      rotate(after_, in_work, to, groups.blocks);
      if (to.base == in_buffer.base) move(staging.write_blocks, groups, groups.output, in_buffer);
    }
  }

 private:
  bool are_consecutive(const Lines<T>& lines) const {
    return lines.signal.step == 1 && lines.line_step == length_ &&
           lines.signal.re_length == length_;
  }

  // The lines themselves, which are seen in pairs, if they will do.
  Vectors<T> vectors_of(const Groups<T>& groups, const Lines<T>& lines,
                        Vectors<T> in_buffer) const {
    const Signal<T>& pairs = lines.signal;
    const bool is_direct =
        groups.is_regular() && lines.line_step == 1 && pairs.re_length + pairs.im_length == length_;
    return is_direct ? Vectors<T>{pairs.parts(), pairs.step / 2, groups.lanes} : in_buffer;
  }

  template <class Move>
  void move(Move kernel, const Groups<T>& groups, const typename Groups<T>::Side& side,
            Vectors<T> in_buffer) const {
    const int joined = groups.is_joined() ? groups.blocks : 1;
    Signal<T> pairs = side.lines.signal;
    const int64_t samples = joined * (pairs.re_length + pairs.im_length);
    pairs.im_length = samples / 2;
    pairs.re_length = samples - pairs.im_length;
    kernel(pairs, side.lanes,
           {in_buffer.base, counting_.data(), (joined * length_ + 1) / 2, groups.lanes, false,
            groups.blocks / joined, in_buffer.block_step});
  }

  int length_;
  std::vector<Rotation<T>> before_;
  std::vector<Rotation<T>> after_;
  std::vector<int32_t> counting_;  // 0, 1, 2, ...
};

// A line at a time, through a buffer in which the FFT runs in place.
template <class T>
class CosineAlong {
 public:
  CosineAlong(const CosineRecipe& recipe, int64_t length)
      : recipe_(recipe),
        length_(length),
        pitch_(round_up(2 * recipe.fft.bins(), kHostAlignment / sizeof(T))),
        before_(twiddles_of(recipe.before)),
        after_(twiddles_of(recipe.after)) {}

  size_t bytes() const {
    size_t total = 0;
    for (const Table<T>& table : before_) total += table.bytes();
    for (const Table<T>& table : after_) total += table.bytes();
    return total;
  }

  void run(const Transform<T>& fft, const Lines<T>& input, const Lines<T>& output,
           int64_t count) const {
    const auto copy_line = kernels<StagingKernels<T>>().copy_line;
    const bool stages_input = input.signal.step != 1 || input.signal.re_length < length_;
    const bool stages_output = output.signal.step != 1;
    const int64_t most = std::clamp<int64_t>(kBytesInCall / (pitch_ * sizeof(T)), 1, count);
    const Scratch buffer(most * pitch_ * sizeof(T));
    const Scratch staging(stages_input || stages_output ? most * length_ * sizeof(T) : 0);
    const Lines<T> dense{Signal<T>::of(staging.as<T>(), length_), length_};
    const Lines<T> fft_input = in_buffer(buffer.as<T>(), recipe_.fft.kind == Kind::from_real);
    const Lines<T> fft_output = in_buffer(buffer.as<T>(), recipe_.fft.kind == Kind::to_real);

    // Each sweep prefetches the caller's lines for the next, if they would stay in the cache.
    const bool is_short = pitch_ * static_cast<int64_t>(sizeof(T)) <= profile().l2_bytes / 8;
    for (int64_t first = 0; first < count; first += most) {
      const auto lines = static_cast<int>(std::min(most, count - first));
      for (int line = 0; stages_input && line < lines; ++line) {
        copy_line(input.from(first + line).signal, dense.from(line).signal, length_);
      }
      sweep(recipe_.before, before_, stages_input ? dense : input.from(first), fft_input, lines,
            is_short ? output.from(first) : fft_input);
      fft.run(fft_input, fft_output, lines);
      sweep(recipe_.after, after_, fft_output, stages_output ? dense : output.from(first), lines,
            is_short ? input.from(first + lines) : fft_output);
      for (int line = 0; stages_output && line < lines; ++line) {
        copy_line(dense.from(line).signal, output.from(first + line).signal, length_);
      }
    }
  }

 private:
  std::vector<Table<T>> twiddles_of(const std::vector<Sweep>& sweeps) const {
    const fourier::Roots roots(recipe_.order, false);
    std::vector<Table<T>> tables(sweeps.size());
    for (size_t index = 0; index < sweeps.size(); ++index) {
      const Sweep& sweep = sweeps[index];
      if (!sweep.has_twiddles()) continue;
      tables[index] = Table<T>(2 * sweep.count);
      for_each_twiddle(sweep, roots, recipe_.order, [&](int64_t k, Complex<double> twiddle) {
        tables[index][k] = static_cast<T>(twiddle.re);
        tables[index][sweep.count + k] = static_cast<T>(twiddle.im);
      });
    }
    return tables;
  }

  Lines<T> in_buffer(T* buffer, bool is_real) const {
    if (!is_real) {
      return {Signal<T>::of(reinterpret_cast<Complex<T>*>(buffer), recipe_.fft.bins()), pitch_};
    }
    const Signal<T> samples = Signal<T>::of(buffer, recipe_.fft.length);
    return {recipe_.fft.length % 2 == 0 ? in_pairs(samples) : samples, pitch_};
  }

  static void sweep(const std::vector<Sweep>& sweeps, const std::vector<Table<T>>& twiddles,
                    const Lines<T>& from, const Lines<T>& to, int lines, const Lines<T>& ahead) {
    const auto kernel = kernels<RotationKernels<T>>().sweep;
    for (size_t index = 0; index < sweeps.size(); ++index) {
      const SweepArguments<T> arguments{sweeps[index],  twiddles[index].data(), from.signal.parts(),
                                        from.line_step, to.signal.parts(),      to.line_step,
                                        lines,          ahead.signal.parts(),   ahead.line_step};
      const int64_t steps = ceil_div(sweeps[index].count, is_mirrored(sweeps[index]) ? 2 : 1);
      const int64_t ranges = std::max<int64_t>(steps / kStepsInRange, 1);
      parallel_for(ranges, kStepNanoseconds * kStepsInRange, [&](int64_t begin, int64_t end) {
        kernel(arguments, begin * kStepsInRange, end == ranges ? steps : end * kStepsInRange);
      });
    }
  }

  CosineRecipe recipe_;
  int64_t length_;
  int64_t pitch_;  // of lines in the buffer
  std::vector<Table<T>> before_;
  std::vector<Table<T>> after_;
};

template <class T>
class CosineTransform {
 public:
  CosineTransform(const CosineKey& key, const TransformKey& fft) : fft_(fft) {
    const CosineRecipe recipe = adapted(recipe_for(key));
    if (fft_.across()) {
      across_.emplace(recipe, key.length, *fft_.across());
    } else {
      along_.emplace(recipe, key.length);
    }
  }

  int lines_at_once() const { return fft_.lines_at_once(); }
  double nanoseconds() const { return fft_.nanoseconds(); }
  std::string_view name() const { return fft_.name(); }
  size_t bytes() const { return fft_.bytes() + (across_ ? across_->bytes() : along_->bytes()); }

  void run(const Lines<T>& input, const Lines<T>& output, int64_t count,
           const RunBreaks& breaks) const {
    if (across_) return across_->run(*fft_.across(), input, output, count, breaks);
    along_->run(fft_, input, output, count);
  }

 private:
  Transform<T> fft_;

  // One of these two.
  std::optional<CosineAcross<T>> across_;
  std::optional<CosineAlong<T>> along_;
};

template <class T>
void run_in(const fourier::CosineProblem& problem) {
  const Signal<T> input = signal_of<T>({&problem.input}, problem.axis, problem.points_in());
  const Signal<T> output = signal_of<T>({&problem.output}, problem.axis, problem.key.length);
  Dims lines = problem.output.shape();
  lines[problem.axis] = 1;
  const Runs runs(coalesce<2>(lines, {&problem.output.strides(), &problem.input.strides()}),
                  problem.key.length, Machine::here<T>().lanes);

  const auto [kind, length] = fft_under(problem.key);
  const struct {
    CosineKey cosine;
    TransformKey fft;
    const CpuProfile* profile;
  } key{problem.key,
        key_for<T>(kind, false, length, runs.length(), (input.step != 1) + (output.step != 1)),
        &profile()};
  const auto transform = fourier::host_plan_cache().get<CosineTransform<T>>(
      key_of(key), [&] { return CosineTransform<T>(key.cosine, key.fft); });
  trace_algorithm(transform->name());
  runs.run(*transform, input, output);
}

}  // namespace

void run(const fourier::CosineProblem& problem) {
  (problem.output.dtype() == DType::float64 ? run_in<double> : run_in<float>)(problem);
}

}  // namespace planish::cpu::fft
