// Rotations of pairs of real values: with a line in each lane, or with vectors along one line.
#include "cpu/fft/complex_vec.h"
#include "cpu/fft/rotations.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using namespace fft;
using fourier::Walk;

template <class T>
void rotate(std::span<const Rotation<T>> rotations, Vectors<T> from, Vectors<T> to, int blocks) {
  for (int block = 0; block < blocks; ++block) {
    for (const Rotation<T>& rotation : rotations) {
      const auto a = load<Vec<T>>(from.base + rotation.from[0] * from.step);
      const auto b = load<Vec<T>>(from.base + rotation.from[1] * from.step);
      const Vec<T> first = a * rotation.matrix[0][0] + b * rotation.matrix[0][1];
      const Vec<T> second = a * rotation.matrix[1][0] + b * rotation.matrix[1][1];
      store(to.base + rotation.to[0] * to.step, first);
      store(to.base + rotation.to[1] * to.step, second);
    }
    from.base += from.block_step;
    to.base += to.block_step;
  }
}

// The values of a walk from its step k, one for each lane. V may have a single lane.
template <class V, class T>
PLANISH_INLINE V load_walk(const T* line, Walk walk, int64_t k) {
  constexpr int kWidth = kLanesOf<V>;
  const T* first = line + walk.at(k);
  if (kWidth == 1 || walk.step == 1) return load<V>(first);
  if (walk.step == -1) return reverse(load<V>(first - (kWidth - 1)));
  if constexpr (kWidth > 1) {
    if (walk.step == 2 || walk.step == -2) {
      const int64_t parity = walk.first & 1;
      const T* pairs = first - parity - (walk.step < 0 ? 2 * (kWidth - 1) : 0);
      const Complex<V> parts = load_interleaved(pairs);
      const V values = parity == 0 ? parts.re : parts.im;
      return walk.step < 0 ? reverse(values) : values;
    }
  }
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
    return V{first[Lane * walk.step]...};
  }(std::make_integer_sequence<int, kWidth>{});
}

template <class V, class T>
PLANISH_INLINE Complex<V> load_walks(const T* line, const std::array<Walk, 2>& walks, int64_t k) {
  if constexpr (kLanesOf<V> > 1) {
    if (walks[0].step == 2 && walks[1] == Walk{walks[0].first + 1, 2}) {
      return load_interleaved(line + walks[0].at(k));
    }
  }
  return {load_walk<V>(line, walks[0], k), load_walk<V>(line, walks[1], k)};
}

// For a walk by 1 or -1.
template <class V, class T>
PLANISH_INLINE void store_walk(T* line, Walk walk, int64_t k, V values) {
  if (walk.step > 0) return store(line + walk.at(k), values);
  store(line + walk.at(k) - (kLanesOf<V> - 1), reverse(values));
}

template <class V, class T>
PLANISH_INLINE void store_pairs(T* target, Complex<V> pairs) {
  if constexpr (kLanesOf<V> == 1) {
    store(target, pairs);
  } else {
    store_interleaved(target, pairs);
  }
}

// The last vector overlaps the one before it. `sweep` is a copy, which stores cannot alias.
template <class V, class T>
PLANISH_INLINE void sweep_with(const Sweep sweep, const SweepArguments<T>& arguments, int64_t begin,
                               int64_t end) {
  constexpr int kWidth = kLanesOf<V>;
  const T* twiddles = arguments.twiddles;
  const int64_t reach = is_mirrored(sweep) ? 2 : 1;
  const Complex<T> weights = {static_cast<T>(sweep.weights[0]), static_cast<T>(sweep.weights[1])};
  for (int line = 0; line < arguments.lines; ++line) {
    const T* source = arguments.source + line * arguments.source_step;
    T* target = arguments.target + line * arguments.target_step;
    const T* ahead = arguments.ahead + line * arguments.ahead_step;
    const auto rotated = [&](int64_t k) __attribute__((always_inline)) {
      Complex<V> z = load_walks<V>(source, sweep.from, k);
      if (twiddles != nullptr) {
        z = z * Complex<V>{load<V>(twiddles + k), load<V>(twiddles + sweep.count + k)};
      }
      return Complex<V>{z.re * weights.re, z.im * weights.im};
    };
    for (int64_t next = begin; next < end; next += kWidth) {
      const int64_t k = std::min(next, end - kWidth);
      prefetch_vec(ahead + 2 * k * reach);
      if (reach == 2) prefetch_vec(ahead + 2 * (k * reach + kWidth));
      const Complex<V> z = rotated(k);
      if (sweep.to[0].step != 2) {
        store_walk(target, sweep.to[0], k, z.re);
        store_walk(target, sweep.to[1], k, z.im);
      } else if (sweep.to[1].step == 2) {
        store_pairs(target + sweep.to[0].at(k), z);
      } else {
        const int64_t mirror = sweep.count - kWidth - k;
        const Complex<V> image = rotated(mirror);
        store_pairs<V>(target + sweep.to[0].at(k), {z.re, reverse(image.im)});
        store_pairs<V>(target + sweep.to[0].at(mirror), {image.re, reverse(z.im)});
      }
    }
  }
}

// If the walks have these steps, runs a loop that has them as constants, and so no branch on them.
template <int From0, int From1, int To0, int To1, class T>
[[gnu::noinline]] bool sweeps_by(const SweepArguments<T>& arguments, int64_t begin, int64_t end) {
  const Sweep sweep = arguments.sweep;
  if (sweep.from[0].step != From0 || sweep.from[1].step != From1) return false;
  if (sweep.to[0].step != To0 || sweep.to[1].step != To1) return false;
  sweep_with<Vec<T>>(sweep, arguments, begin, end);
  return true;
}

template <class T>
void sweep(const SweepArguments<T>& arguments, int64_t begin, int64_t end) {
  if (end - begin < kLanes<T>) return sweep_with<Vec<T, 1>>(arguments.sweep, arguments, begin, end);
  // The steps of types 2, 3 and 4.
  if (sweeps_by<2, 2, 1, -1>(arguments, begin, end)) return;
  if (sweeps_by<1, -1, 2, 2>(arguments, begin, end)) return;
  if (sweeps_by<2, -2, 2, 2>(arguments, begin, end)) return;
  if (sweeps_by<2, 2, 2, -2>(arguments, begin, end)) return;
  sweep_with<Vec<T>>(arguments.sweep, arguments, begin, end);
}

template <class T>
constexpr RotationKernels<T> kRotationKernels = {rotate<T>, sweep<T>};

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(fft::RotationKernels, kRotationKernels)

}  // namespace planish::cpu
