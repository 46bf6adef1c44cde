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
           int64_t count) const {
    const auto& staging = kernels<StagingKernels<T>>();
    const auto rotate = kernels<RotationKernels<T>>().rotate;
    const int lanes = fft.lanes();
    const Scratch buffer((counting_.size() + fft.blocks()) * 2 * lanes * sizeof(T));
    const Scratch work(fft.blocks() * fft.block_parts() * sizeof(T));
    const Vectors<T> in_work{work.as<T>(), lanes, fft.block_parts()};
    for (int64_t line = 0; line < count;) {
      const Group group{
          static_cast<int>(std::clamp<int64_t>((count - line) / lanes, 1, fft.blocks())),
          static_cast<int>(std::min<int64_t>(count - line, lanes)),
          are_consecutive(input) && are_consecutive(output)};
      const Side from = side_of(input.from(line), group, {buffer.as<T>(), lanes});
      const Side to = side_of(output.from(line), group, {buffer.as<T>(), lanes});
      move(staging.read_lines, from, group);
      rotate(before_, from.vectors, in_work, group.blocks);
      fft.run_in_work(work.as<T>(), group.blocks);
      rotate(after_, in_work, to.vectors, group.blocks);
      move(staging.write_lines, to, group);
      line += group.blocks * group.lanes;
    }
  }

 private:
  // Lines that are done together.
  struct Group {
    int blocks;
    int lanes;
    bool is_joined;  // each lane takes consecutive lines, which are moved as if they were one
  };

  struct Side {
    Lines<T> lines;
    Vectors<T> vectors;
  };

  bool are_consecutive(const Lines<T>& lines) const {
    return lines.signal.step == 1 && lines.line_step == length_ &&
           lines.signal.re_length == length_;
  }

  Side side_of(const Lines<T>& lines, const Group& group, Vectors<T> buffer) const {
    const Signal<T>& signal = lines.signal;
    if (lines.line_step == 1 && group.lanes == buffer.step && signal.re_length == length_ &&
        !group.is_joined) {
      return {lines, {signal.parts(), signal.step, group.lanes}};
    }
    buffer.block_step = (group.is_joined ? length_ : round_up(length_, 2)) * buffer.step;
    return {lines, buffer};
  }

  template <class Move>
  void move(Move kernel, const Side& side, const Group& group) const {
    if (side.vectors.base == side.lines.signal.parts()) return;
    const int joined = group.is_joined ? group.blocks : 1;
    for (int block = 0; block < group.blocks; block += joined) {
      Signal<T> signal = side.lines.from(block * group.lanes).signal;
      signal.re_length *= joined;
      kernel(in_pairs(signal), joined * side.lines.line_step,
             {side.vectors.base + block * side.vectors.block_step, counting_.data(),
              (joined * length_ + 1) / 2, group.lanes});
    }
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

    for (int64_t first = 0; first < count; first += most) {
      const auto lines = static_cast<int>(std::min(most, count - first));
      for (int line = 0; stages_input && line < lines; ++line) {
        copy_line(input.from(first + line).signal, dense.from(line).signal, length_);
      }
      sweep(recipe_.before, before_, stages_input ? dense : input.from(first), fft_input, lines);
      fft.run(fft_input, fft_output, lines);
      sweep(recipe_.after, after_, fft_output, stages_output ? dense : output.from(first), lines);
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
                    const Lines<T>& from, const Lines<T>& to, int lines) {
    const auto kernel = kernels<RotationKernels<T>>().sweep;
    for (size_t index = 0; index < sweeps.size(); ++index) {
      const SweepArguments<T> arguments{sweeps[index],  twiddles[index].data(), from.signal.parts(),
                                        from.line_step, to.signal.parts(),      to.line_step,
                                        lines};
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

  void run(const Lines<T>& input, const Lines<T>& output, int64_t count) const {
    if (across_) return across_->run(*fft_.across(), input, output, count);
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
                  Machine::here<T>().lanes);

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
