// Overlap-save in one kernel, in blocks of 4096 frames. A term is a segment of one input's taps:
//
//   y = ifft(sum(fft(block[c]) * conj(fft(w[c])) for c in terms))[:hop]
//
// A threadgroup makes two neighbouring blocks of one column, as the real and imaginary parts of one
// complex signal: the most that fits in threadgroup memory. It keeps them in registers throughout.
// conv/blocks.h describes blocks, and conv/outliers.h what is kept out of the transform.
#include <metal_stdlib>

#include "conv/outliers.h"
#include "fft/core.h"

using namespace metal;
using namespace planish;
using fft_pass::Point;
using fft_pass::to_point;

// Knowing this spares half of the registers.
constant bool kHasOneTerm [[function_constant(10)]];

using Core = fft_pass::Core<BlockPlan>;

// The stages are not a loop, which a compiler would try to unroll before it knows their shapes.
template <uint Stage>
PLANISH_INLINE void run_stage(Core core, thread fft_pass::Registers& points) {
  if (Stage > 0) core.exchange_before(points, Stage);
  core.apply_twiddles(points, Stage);
  dft<kBlockSlots>(points.at);
}

// Thread t has point t + 256 i in slot i, before and after.
PLANISH_INLINE void transform(Core core, thread fft_pass::Registers& points) {
  run_stage<0>(core, points);
  run_stage<1>(core, points);
  run_stage<2>(core, points);
}

// The two blocks of one input channel.
template <class T>
struct BlockPair {
  InputBlock<T> real;
  InputBlock<T> imaginary;
};

// A test that spares ordinary blocks the histogram. It asks that every thread has a value near the
// peak, which rules out clicks, and that no 32 frames in a row are far under it. Where all threads
// have the peak itself, that may be a run of fill values. Then every result must reach it: all 32
// frames in a row must have it, with no padding, and the filter must span 64.
template <class T>
PLANISH_INLINE bool is_even(BlockPair<T> pair, thread const float* values, OutlierMemory memory,
                            uint t) {
  const uint inside = pair.real.slots_inside(t) % (1u << kBlockSlots) |
                      pair.imaginary.slots_inside(t) << kBlockSlots;
  uint largest = 0;
  uint least = ~0u;
  PLANISH_UNROLL
  for (uint i = 0; i < 2 * kBlockSlots; ++i) {
    largest = max(largest, magnitude_bits(values[i]));
    if ((inside & 1u << i) != 0) least = min(least, magnitude_bits(values[i]));
  }
  const uint3 found = group_max(uint3(largest, ~largest, ~simd_max(least)), memory.words(), t);
  const uint peak = found.x;
  const uint common = ~found.y;
  const uint quiet = min(~found.z, peak);
  constexpr uint kOctave = 1u << 23;
  if (peak >= kHighestLimit * kOctave || peak - common > kHeadroom * kOctave) return false;
  if (common < peak) return peak - quiet <= 15 * kOctave;
  const uint ends = pair.real.slots_inside(0) & pair.imaginary.slots_inside(kBlockTile - 1);
  return peak == 0 || (quiet == peak && ends % 2 != 0 && pair.real.operands.args->taps >= 64);
}

// Reads both blocks without their outliers, and returns the limit.
template <class T>
PLANISH_INLINE uint read_ordinary(BlockPair<T> pair, thread Point* points, OutlierMemory memory,
                                  uint t) {
  float values[2 * kBlockSlots];
  pair.real.read(values, t);
  pair.imaginary.read(values + kBlockSlots, t);
  uint limit = kKeepsAll;
  if (!is_even(pair, values, memory, t)) {
    uint count = count_runs(pair.real, 0, values, memory, t);
    count += count_runs(pair.imaginary, 0, values + kBlockSlots, memory, t);
    limit = choose_limit(count, memory.words(), t);
    PLANISH_UNROLL
    for (uint i = 0; i < 2 * kBlockSlots; ++i) values[i] = unless_outlier(values[i], limit);
  }
  PLANISH_UNROLL
  for (uint i = 0; i < kBlockSlots; ++i) points[i] = {values[i], values[kBlockSlots + i]};
  return limit;
}

// Bin t + 256 * slot of the spectrum of real taps, of which the lower half is stored.
PLANISH_INLINE Point bin_of(device const float2* spectrum, uint slot, uint t) {
  if (2 * slot < kBlockSlots) return to_point((spectrum + t)[slot * kBlockThreads]);
  return conjugate(to_point((spectrum - t)[kBlockTile - slot * kBlockThreads]));
}

template <class T>
kernel void conv_overlap_save(
    device const T* x [[buffer(0)]], device const float2* spectra [[buffer(1)]],
    device const T* bias [[buffer(2)]], device const T* residual [[buffer(3)]],
    device T* y [[buffer(4)]], device const float* pre_alphas [[buffer(5)]],
    device const float* post_alphas [[buffer(6)]], constant ConvArguments& args [[buffer(7)]],
    device const T* operand [[buffer(8)]], device const float* centres [[buffer(9)]],
    device const float* scales [[buffer(10)]], device const float* shifts [[buffer(11)]],
    device const T* weights [[buffer(12)]], constant ConvBlocks& blocks [[buffer(13)]],
    device const float2* twiddles [[buffer(14)]], threadgroup float2* exchange [[threadgroup(0)]],
    uint3 block [[threadgroup_position_in_grid]], uint t [[thread_index_in_threadgroup]]) {
  const Operands<T> operands = {x,          bias,
                                residual,   y,
                                pre_alphas, post_alphas,
                                operand,    {centres, scales, shifts},
                                &args,      args.first_item_block + block.z};
  const OutlierMemory memory = {(threadgroup float*)exchange};
  const Core core = {exchange, twiddles, t, nullptr, 0};
  const uint columns = args.outputs * kPhases;
  const uint group = (args.first_column_block + block.y) / columns;
  const uint column = (args.first_column_block + block.y) % columns;
  const uint segments = kHasOneTerm ? 1 : blocks.segments;
  const uint terms = kHasOneTerm ? 1 : args.inputs * segments;
  const uint segment_taps = kBlockTile + 1 - blocks.hop;
  const long first = first_of_block(args, blocks, args.first_frame_block + block.x, 2 * blocks.hop);
  const long second = first + blocks.hop * dilation_of(args);

  // The sums are conjugated, so that a forward transform brings them back.
  fft_pass::Registers sums = {};
  uint own_limit = kKeepsAll;  // that of term t
  bool has_outliers = false;
  spectra += first_spectrum(args, group, column) * segments * spectrum_pitch(kBlockTile);
  for (uint term = 0; term < terms; ++term, spectra += spectrum_pitch(kBlockTile)) {
    fft_pass::Registers points = {};
    const uint channel = group * args.inputs + term / segments;
    const long later = term % segments * segment_taps * dilation_of(args);
    const BlockPair<T> pair = {{operands, channel, first + later},
                               {operands, channel, second + later}};
    const uint limit = read_ordinary(pair, points.at, memory, t);
    if (term == t) own_limit = limit;
    has_outliers |= limit != kKeepsAll;
    transform(core, points);
    PLANISH_UNROLL
    for (uint i = 0; i < kBlockSlots; ++i) {
      const Point product = conjugate(points.at[i]) * bin_of(spectra, i, t);
      sums.at[i] = kHasOneTerm ? product : sums.at[i] + product;
    }
  }
  transform(core, sums);

  for (uint part = 0; part < 2; ++part) {
    float results[kBlockSlots];
    PLANISH_UNROLL
    for (uint i = 0; i < kBlockSlots; ++i) results[i] = part == 0 ? sums.at[i].re : -sums.at[i].im;
    const long own_first = part == 0 ? first : second;
    for (uint term = 0; has_outliers && term < terms; ++term) {
      const uint limit = group_max(term == t ? own_limit : 0, memory.words(), t);
      if (limit == kKeepsAll) continue;
      const uint skipped = term % segments * segment_taps;
      Taps<T> taps = taps_of(weights, args, group, column, term / segments);
      taps.first += skipped * taps.step;
      taps.count = int(min(args.taps - skipped, segment_taps));
      const InputBlock<T> source = {operands, group * args.inputs + term / segments, own_first};
      add_outliers(results, skipped, source, skipped, 0, limit, taps, memory, t);
    }
    write_tile(operands, group, column, own_first, blocks.hop, results, t);
  }
}

// clang-format off
template [[host_name("conv_overlap_save_float32")]] kernel decltype(conv_overlap_save<float>) conv_overlap_save<float>;
template [[host_name("conv_overlap_save_float16")]] kernel decltype(conv_overlap_save<half>) conv_overlap_save<half>;
template [[host_name("conv_overlap_save_bfloat16")]] kernel decltype(conv_overlap_save<bfloat>) conv_overlap_save<bfloat>;
// clang-format on
