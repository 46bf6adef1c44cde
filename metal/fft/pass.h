// One pass of an FFT, from a load stage to a store stage (fft/memory.h). It is the whole transform
// if a line fits in a group's registers, and otherwise a step of the four-step algorithm. A group
// takes kLines lines, and does whichever of these its options ask for:
//
//   z = pre_process(load())                # a half spectrum, as a complex one of half the length
//   z = fft(z * chirp * column_twiddles)
//   z = conj(fft(conj(z * filter))) * chirp  # Bluestein's or Rader's convolution
//   store(scale * post_process(z))         # the half spectrum of a real signal
//
// Every transform here is a forward one: an inverse conjugates on the way in and out.
#pragma once

#include "common/real_spectrum.h"
#include "fft/memory.h"

constant uint kRadixSet [[function_constant(17)]];  // bit r - 1 is set if radix r is used

constant uint kSteps = (kOptions & planish::fft_pass::kFilter) != 0 ? 2 * kStages : kStages;

// The pass is a whole convolution, and not the middle of one that takes several.
constant bool kConvolvesAlone =
    (kOptions & planish::fft_pass::kFilter) != 0 && (kOptions & planish::fft_pass::kConvolved) != 0;

namespace planish {
namespace fft_pass {

struct SpecialisedPlan {
  static PLANISH_INLINE Shape shape() { return fft_pass::shape(); }
};

// What one thread works with, besides its stages.
struct Work {
  Core<SpecialisedPlan> core;
  device const float2* filter;
  device const float2* chirp;
  constant Arguments* arguments;
  uint group;

  PLANISH_INLINE Butterfly butterfly(Distribution held, uint b) const thread {
    const Shape own = shape();
    const Place place = own.place(held, core.thread_index, b);
    const Line line = locate(*arguments, group, place.line);
    const int set_aside = has(kOptions, kRader) ? 1 : 0;
    return {line, int(place.point) + set_aside, int(held.span), place.exists && line.exists};
  }

  // The root of order 2 * points for a bin. A pass with whole lines has them after its twiddles.
  PLANISH_INLINE Point real_root(Index bin) const thread {
    PLANISH_CONSTANT_IF (has(kOptions, kColumns)) return root_at(arguments->real_phase, bin);
    return to_point((core.twiddles + 2 * kPoints)[bin.times(1)]);
  }

  // Bluestein's chirp, at a point of the pass's line or else of the whole signal. In the padding
  // any value will do, and a load takes a different one from a store: a compiler that saw the two
  // to be the same would hold them in registers from one to the other.
  PLANISH_INLINE Point chirp_at(Index point, Index in_signal, bool is_load) const thread {
    const uint length = kConvolvesAlone ? arguments->length : arguments->points;
    const uint index = uint((kConvolvesAlone ? point : in_signal).value());
    return to_point(chirp[metal::min(index, is_load ? length - 1 : length)]);
  }
};

// Whether the slot lies past the operand's end in every thread, which saves its work altogether.
PLANISH_INLINE bool is_empty(uint edge_options, Distribution held, uint b, uint k) {
  return has(edge_options, kHalfEmpty) && 2 * shape().lowest_point(held, b, k) >= kPoints;
}

// Point k of a butterfly. With kRealProcessing it is made from a bin and its mirror image.
template <class Load>
PLANISH_INLINE Point read_point(Work work, Load load, Butterfly at, uint k, bool as_edge) {
  const Index index = at.input(*work.arguments, k);
  const int last = int(work.arguments->points);
  PLANISH_CONSTANT_IF (bool(Load::kMayReadBins) && has(kOptions, kFromReal)) {
    const int bin = index.value();
    const bool is_end = bin == 0 || bin >= last;
    const Point low = load.read(at.line, {is_end ? 0 : bin, 0, 0}, true, as_edge);
    const Point high = load.read(at.line, {is_end ? 0 : last - bin, 0, 0}, true, as_edge);
    const Point value = untangle(low, high, times_minus_i(work.real_root(index))).low;
    return {value.re, is_end ? 0.0f : value.im};
  } else PLANISH_CONSTANT_IF (bool(Load::kMayReadBins) && has(kLoadOptions, kRealProcessing)) {
    const bool wanted = !has(kLoadOptions, kChirp) || index.value() < last;
    Point low = load.read(at.line, index, wanted, as_edge);
    Point high = load.read(at.line, index.mirrored_in(last), wanted, as_edge);
    if (index.is_zero()) low.im = high.im = 0.0f;
    const Point root = work.real_root(index);
    return untangle(low, high, Point{-root.im, root.re}).low;
  }
  return load.read(at.line, index, true, as_edge);
}

// Applies the factors that a point has between its load and its first butterfly.
template <class Load>
PLANISH_INLINE Point weigh_point(Work work, Load load, Butterfly at, uint k, Point value) {
  const Index index = at.input(*work.arguments, k);
  value = load.weigh(index, value);
  if (has(kOptions, kHalveFirst) && index.is_zero()) value = {value.re / 2, 0.0f};
  PLANISH_CONSTANT_IF (has(kLoadOptions, kChirp)) {
    value = value * work.chirp_at(at.point(k), index, true);
  }
  PLANISH_CONSTANT_IF (has(kOptions, kTwiddle)) {
    value = value * root_at(work.arguments->twiddle_phase * at.line.frequency, at.point(k));
  }
  return value;
}

template <class Store>
PLANISH_INLINE void write_point(Work work, Store store, Line line, Index index, Point value,
                                bool wanted) {
  constant Arguments& arguments = *work.arguments;
  const int element = elements_in_point(kStoreForm) * index.value();
  value = {value.re * arguments.scale, value.im * (arguments.scale * arguments.output_sign)};
  if (!wanted || (has(kStoreOptions, kBounded) && element >= int(arguments.output.length))) return;
  store.write(line, index, value);
}

template <class Load>
PLANISH_INLINE_ON_GPU Registers read_points(Work work, Load load, Distribution held, bool as_edge) {
  Registers points = {};
  PLANISH_UNROLL
  for (uint b = 0; b < shape().butterflies(held); ++b) {
    const Butterfly at = work.butterfly(held, b);
    PLANISH_UNROLL
    for (uint k = 0; k < held.radix; ++k) {
      if (is_empty(kLoadOptions, held, b, k)) continue;
      points.at[b * held.radix + k] = read_point(work, load, at, k, as_edge);
    }
  }
  return points;
}

template <class Load>
PLANISH_INLINE Registers load_points(Work work, Load load) {
  const Distribution first = shape().before(0);
  const Distribution held = has(kLoadOptions, kFlat) ? shape().flat() : first;

  Registers points = {};
  bool has_edge = false;
  PLANISH_CONSTANT_IF (bool(Load::kHasEdges)) {
    PLANISH_UNROLL
    for (uint b = 0; b < shape().butterflies(held); ++b) {
      has_edge |= load.is_edge(work.butterfly(held, b).line);
    }
    if (has_edge) points = read_points(work, load, held, true);
  }
  if (!has_edge) points = read_points(work, load, held, false);

  PLANISH_UNROLL
  for (uint b = 0; b < shape().butterflies(held); ++b) {
    const Butterfly at = work.butterfly(held, b);
    PLANISH_UNROLL
    for (uint k = 0; k < held.radix; ++k) {
      if (is_empty(kLoadOptions, held, b, k)) continue;
      thread Point& value = points.at[b * held.radix + k];
      value = weigh_point(work, load, at, k, value);
    }
  }

  PLANISH_CONSTANT_IF (has(kLoadOptions, kFlat) || has(kOptions, kRader)) {
    const Order order = has(kOptions, kRader) ? kPermuted : kInOrder;
    points = work.core.exchange(points, {held, kInOrder}, {first, order}, shape().layout(first));
  }
  return points;
}

template <uint Radix>
PLANISH_INLINE void run_butterflies(thread Registers& points, uint radix, uint count) {
  PLANISH_CONSTANT_IF (has(kRadixSet, 1u << (Radix - 1))) {
    PLANISH_UNROLL
    for (uint b = 0; b < (radix == Radix ? count : 0); ++b) dft<Radix>(points.at + b * Radix);
  }
  run_butterflies<Radix - 1>(points, radix, count);
}

template <>
PLANISH_INLINE void run_butterflies<1>(thread Registers&, uint, uint) {}

PLANISH_INLINE void run_stage(Work work, thread Registers& points, uint step) {
  work.core.apply_twiddles(points, step);
  run_butterflies<kMaxRadix>(points, shape().radix(step), shape().butterflies(shape().after(step)));
}

// Between the two transforms of a convolution. The point that Rader's algorithm sets aside gives
// bin 0, and adds to every other.
template <class Load, class Store>
PLANISH_INLINE void apply_filter(Work work, Load load, Store store, thread Registers& points) {
  const Distribution held = shape().after(kStages - 1);
  Point aside = {0.0f, 0.0f};
  PLANISH_CONSTANT_IF (has(kOptions, kRader)) {
    Butterfly at = work.butterfly(held, 0);
    if (--at.first_point == 0 && at.exists) {
      aside = weigh_point(work, load, at, 0, read_point(work, load, at, 0, load.is_edge(at.line)));
      write_point(work, store, at.line, at.output(*work.arguments, 0), aside + points.at[0], true);
    }
  }

  device const float2* filter = work.filter - (has(kOptions, kRader) ? 1 : 0);
  PLANISH_UNROLL
  for (uint b = 0; b < shape().butterflies(held); ++b) {
    const Butterfly at = work.butterfly(held, b);
    PLANISH_UNROLL
    for (uint k = 0; k < held.radix; ++k) {
      const Index bin = kConvolvesAlone ? at.point(k) : at.input(*work.arguments, k);
      const uint slot = b * held.radix + k;
      const Point product = points.at[slot] * to_point(filter[bin.times(1)]);
      points.at[slot] = conjugate(slot == 0 ? product + aside : product);
    }
  }
}

#ifdef __CUDACC_RTC__

// NVRTC knows the constants from the start, and would unroll a loop's inner loops before it knows
// their counts. So it gets each step apart.
template <uint Step = 0, class Load, class Store>
PLANISH_INLINE void run_steps(Work work, Load load, Store store, thread Registers& points) {
  if constexpr (Step < kSteps) {
    if constexpr (Step == kStages) apply_filter(work, load, store, points);
    if constexpr (Step % kStages != 0) work.core.exchange_before(points, Step);
    run_stage(work, points, Step);
    run_steps<Step + 1>(work, load, store, points);
  }
}

#else

// Other compilers first see the shader with its constants unknown. As a loop, it has one copy of
// each butterfly, and not ten.
template <class Load, class Store>
PLANISH_INLINE void run_steps(Work work, Load load, Store store, thread Registers& points) {
  PLANISH_UNROLL
  for (uint step = 0; step < kSteps; ++step) {
    if (step == kStages) apply_filter(work, load, store, points);
    if (step % kStages != 0) work.core.exchange_before(points, step);
    run_stage(work, points, step);
  }
}

#endif

// Undoes a convolution's conjugation, and applies Bluestein's last chirp.
PLANISH_INLINE void finish_convolution(Work work, thread Registers& points) {
  const Distribution held = shape().after(kSteps - 1);
  PLANISH_UNROLL
  for (uint b = 0; b < shape().butterflies(held); ++b) {
    const Butterfly at = work.butterfly(held, b);
    PLANISH_UNROLL
    for (uint k = 0; k < held.radix; ++k) {
      thread Point& value = points.at[b * held.radix + k];
      value = conjugate(value);
      if (!has(kStoreOptions, kChirp)) continue;
      value = value * work.chirp_at(at.point(k), at.output(*work.arguments, k), false);
    }
  }
}

// Writes two bins of a real signal's spectrum, from the half-length transform at a point in its
// lower half and at the mirror image of that.
template <class Store>
PLANISH_INLINE void post_process(Work work, Store store, Line line, Index index, Point low,
                                 Point high) {
  const Index mirror = index.mirrored_in(int(work.arguments->points));
  BinPair<float> bins = untangle(low, high, times_minus_i(work.real_root(index)));
  if (index.is_zero()) bins = {{2 * (low.re + low.im), 0.0f}, {2 * (low.re - low.im), 0.0f}};
  write_point(work, store, line, index, bins.low, index.value() <= mirror.value());
  write_point(work, store, line, mirror, bins.high, index.value() < mirror.value());
}

template <class Store>
PLANISH_INLINE void store_points(Work work, Store store, thread Registers& points) {
  const Distribution result = shape().after(kSteps - 1);
  const Distribution held = has(kStoreOptions, kFlat) ? shape().flat() : result;
  const SharedLayout layout = shape().layout(result);

  Registers mirrored = {};
  PLANISH_CONSTANT_IF (has(kStoreOptions, kRealProcessing)) {
    mirrored = work.core.exchange(points, {result, kUpperHalf}, {held, kMirrored}, layout);
  }
  PLANISH_CONSTANT_IF (has(kStoreOptions, kFlat) || has(kOptions, kRader)) {
    const Order order = has(kOptions, kRader) ? kRestored : kInOrder;
    points = work.core.exchange(points, {result, order}, {held, kInOrder}, layout);
  }

  // If nothing was exchanged, others may still be reading this line's input.
  if (bool(Store::kIsShared) || kStages == 1) group_barrier();
  PLANISH_UNROLL
  for (uint b = 0; b < shape().butterflies(held); ++b) {
    const Butterfly at = work.butterfly(held, b);
    if (!at.exists || at.line.is_twin) continue;
    PLANISH_UNROLL
    for (uint k = 0; k < held.radix; ++k) {
      if (is_empty(kStoreOptions, held, b, k)) continue;
      const Index index = at.output(*work.arguments, k);
      const uint slot = b * held.radix + k;
      PLANISH_CONSTANT_IF (has(kStoreOptions, kRealProcessing)) {
        if (!is_exchanged(shape(), {held, kMirrored}, b, k)) continue;
        post_process(work, store, at.line, index, points.at[slot], mirrored.at[slot]);
      } else {
        const bool is_padding = kConvolvesAlone && has(kStoreOptions, kChirp) &&
                                at.point(k).value() >= int(work.arguments->length);
        write_point(work, store, at.line, index, points.at[slot], !is_padding);
      }
    }
  }
}

// What the host binds for any pass, as buffers 2 to 5.
struct Tables {
  device const float2* twiddles;
  device const float2* filter;
  device const float2* chirp;
  device const uint* powers;
};

template <class Load, class Store>
PLANISH_INLINE void run_pass(Load load, Store store, Tables tables, constant Arguments& arguments,
                             threadgroup float2* shared, uint group, uint thread_index) {
  const Work work = {{shared, tables.twiddles, thread_index, tables.powers, arguments.points},
                     tables.filter,
                     tables.chirp,
                     &arguments,
                     group};
  Registers points = load_points(work, load);
  run_steps(work, load, store, points);
  PLANISH_CONSTANT_IF (has(kOptions, kConvolved)) finish_convolution(work, points);
  store_points(work, store, points);
  if (bool(Store::kIsShared)) group_barrier();
}

}  // namespace fft_pass
}  // namespace planish
