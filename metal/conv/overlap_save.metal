// Long filters by overlap-save, with a stride of 1.
//
// A threadgroup makes two blocks of one column, as the real and imaginary parts of one complex
// signal of 4096 frames: the most that fits in threadgroup memory. It transforms each input channel
// and each segment of the kernel, sums the products with the weights' spectra, and transforms back.
// A thread keeps 16 values in registers throughout.
//
// Where that would transform the same input many times, two kernels run first: one transforms each
// block of input once, and the other makes the sums.
#include <metal_stdlib>

#include "conv/block_transform.h"
#include "conv/operands.h"

using namespace metal;
using namespace planish;

// Whether a column has one input and one segment. Knowing it spares half of the registers.
constant bool kHasOneSpectrum [[function_constant(9)]];
// Whether conv_overlap_save gets the sums, in place of the weights' spectra.
constant bool kIsSummed [[function_constant(10)]];

// A threadgroup makes one spectrum of the kSpectrumForm, scaled for the inverse transform.
template <class T>
kernel void conv_spectra(
    device const T* weights [[buffer(0)]], device float2* spectra [[buffer(1)]],
    constant ConvArguments& args [[buffer(2)]], device const float2* roots [[buffer(3)]],
    constant ConvSegments& segments [[buffer(4)]], threadgroup float2* exchange [[threadgroup(0)]],
    uint3 block [[threadgroup_position_in_grid]], uint t [[thread_index_in_threadgroup]]) {
  const uint columns = args.outputs * kPhases;
  const uint line = block.x / segments.count;
  const long first = first_weight(args, line / args.inputs / columns, line / args.inputs % columns,
                                  line % args.inputs);
  Value values[kRadix];
  PLANISH_UNROLL
  for (uint i = 0; i < kRadix; ++i) {
    const uint frame = t + i * kSpectrumThreads;
    const uint distance = block.x % segments.count * segments.length + frame;
    const uint tap = distance / args.dilation;
    const bool is_tap = frame < segments.length && tap < args.taps && distance % args.dilation == 0;
    values[i] = {is_tap ? float(weights[first + tap * args.weights.tap]) / kSpectrumBins : 0, 0};
  }
  transform(values, roots, exchange, t);
  store_spectrum(spectra + block.x * kSpectrumBins, values, t);
}

// The spectrum of the block from `start`, and of its partner.
template <class T>
PLANISH_INLINE void transform_input(thread Value* values, Operands<T> operands, uint channel,
                                    long start, constant ConvSegments& segments,
                                    device const float2* roots, threadgroup float2* exchange,
                                    uint t) {
  const InputLine source = operands.input_line(channel);
  const InputRun real = operands.input_run(source, start + t);
  const InputRun imaginary = operands.input_run(source, start + t + segments.partner);
  PLANISH_UNROLL
  for (uint i = 0; i < kRadix; ++i) {
    values[i] = {operands.read(real, i * kSpectrumThreads),
                 operands.read(imaginary, i * kSpectrumThreads)};
  }
  transform(values, roots, exchange, t);
}

// Writes [item][channel][block][bin].
template <class T>
kernel void conv_input_spectra(
    device const T* x [[buffer(0)]], device float2* spectra [[buffer(1)]],
    constant ConvArguments& args [[buffer(2)]], device const float2* roots [[buffer(3)]],
    constant ConvSegments& segments [[buffer(4)]], device const float* pre_alphas [[buffer(5)]],
    threadgroup float2* exchange [[threadgroup(0)]], uint3 block [[threadgroup_position_in_grid]],
    uint3 blocks [[threadgroups_per_grid]], uint t [[thread_index_in_threadgroup]]) {
  const Operands<T> operands = {x,          nullptr, nullptr, nullptr,
                                pre_alphas, nullptr, &args,   args.first_item_block + block.z};
  Value values[kRadix];
  transform_input(values, operands, block.y, args.input_start + long(block.x) * segments.hop,
                  segments, roots, exchange, t);
  store_spectrum(spectra + ((block.z * blocks.y + block.y) * blocks.x + block.x) * kSpectrumBins,
                 values, t);
}

// Writes [item][column][block][bin]. Segment s of a block needs the s-th block of input after it,
// so each bin is a short filter along the blocks, and a thread makes a run of them. A threadgroup
// takes 32 bins of neighbouring runs, which share their reads in the first-level cache.
kernel void conv_sum_spectra(
    device const float2* inputs [[buffer(0)]], device const float2* weights [[buffer(1)]],
    device float2* sums [[buffer(2)]], constant ConvArguments& args [[buffer(3)]],
    constant ConvSegments& segments [[buffer(4)]], uint3 block [[threadgroup_position_in_grid]],
    uint3 blocks [[threadgroups_per_grid]], uint t [[thread_index_in_threadgroup]]) {
  const uint bin = block.x % (kSpectrumBins / 32) * 32 + t % 32;
  const uint first = block.x / (kSpectrumBins / 32) * kSummedBlocks + t / 32 * kRunFrames;
  const uint outputs = segments.partner / segments.hop;
  if (first >= outputs) return;

  const uint line = outputs + segments.count - 1;
  const uint group = block.z * args.groups + block.y / (args.outputs * kPhases);
  inputs += group * args.inputs * line * kSpectrumBins + bin;
  weights += block.y * args.inputs * segments.count * kSpectrumBins + bin;

  Value totals[kRunFrames] = {};
  for (uint input = 0; input < args.inputs; ++input, inputs += line * kSpectrumBins) {
    for (uint segment = 0; segment < segments.count; segment += kRunFrames) {
      Value window[2 * kRunFrames - 1];
      PLANISH_UNROLL
      for (uint i = 0; i < 2 * kRunFrames - 1; ++i) {
        window[i] = as_value(inputs[min(first + segment + i, line - 1) * kSpectrumBins]);
      }
      PLANISH_UNROLL
      for (uint tap = 0; tap < kRunFrames; ++tap) {
        if (segment + tap >= segments.count) continue;
        const Value weight =
            as_value(weights[(input * segments.count + segment + tap) * kSpectrumBins]);
        PLANISH_UNROLL
        for (uint i = 0; i < kRunFrames; ++i)
          totals[i] = totals[i] + conjugate(window[tap + i]) * weight;
      }
    }
  }
  sums += ((block.z * blocks.y + block.y) * outputs + first) * kSpectrumBins + bin;
  PLANISH_UNROLL
  for (uint i = 0; i < kRunFrames; ++i) {
    if (first + i < outputs) sums[i * kSpectrumBins] = as_pair(totals[i]);
  }
}

template <class T>
float direct_sum(Operands<T> operands, device const T* weights, uint group, uint column,
                 long frame) {
  constant ConvArguments& args = *operands.args;
  constexpr uint kPiece = 256;
  float total = 0;
  for (uint input = 0; input < args.inputs; ++input) {
    const InputLine source = operands.input_line(group * args.inputs + input);
    const long first = first_weight(args, group, column, input);
    for (uint piece = 0; piece < args.taps && !isnan(total); piece += kPiece) {
      float sum = 0;
      for (uint tap = piece; tap < min(piece + kPiece, args.taps); ++tap) {
        sum += float(weights[first + tap * args.weights.tap]) *
               activate(
                   kPre,
                   operands.read_raw(source, args.input_start + frame + long(tap) * args.dilation),
                   source.alpha);
      }
      total += sum;
    }
  }
  return total;
}

template <class T>
kernel void conv_overlap_save(
    device const T* x [[buffer(0)]], device const float2* spectra [[buffer(1)]],
    device const T* bias [[buffer(2)]], device const T* residual [[buffer(3)]],
    device T* y [[buffer(4)]], device const float* pre_alphas [[buffer(5)]],
    device const float* post_alphas [[buffer(6)]], constant ConvArguments& args [[buffer(7)]],
    device const T* weights [[buffer(8)]], device const float2* roots [[buffer(9)]],
    constant ConvSegments& segments [[buffer(10)]], threadgroup float2* exchange [[threadgroup(0)]],
    uint3 block [[threadgroup_position_in_grid]], uint3 blocks [[threadgroups_per_grid]],
    uint t [[thread_index_in_threadgroup]]) {
  const Operands<T> operands = {x,          bias,        residual, y,
                                pre_alphas, post_alphas, &args,    args.first_item_block + block.z};
  const uint columns = args.outputs * kPhases;
  const uint group = (args.first_column_block + block.y) / columns;
  const uint column = (args.first_column_block + block.y) % columns;
  const long first_frame = (args.first_frame_block + block.x) * (kIsSummed ? 1 : 2) * segments.hop;

  // The sums are conjugated, so that a forward transform brings them back.
  Value sums[kRadix] = {};
  if (kIsSummed) {
    spectra += ((block.z * blocks.y + block.y) * blocks.x + block.x) * kSpectrumBins + t;
    PLANISH_UNROLL
    for (uint i = 0; i < kRadix; ++i) sums[i] = as_value(spectra[i * kSpectrumThreads]);
  } else {
    const uint terms = kHasOneSpectrum ? 1 : args.inputs * segments.count;
    spectra += (group * columns + column) * terms * kSpectrumBins + t;
    for (uint term = 0; term < terms; ++term, spectra += kSpectrumBins) {
      const long start =
          args.input_start + first_frame + long(term % segments.count) * segments.length;
      Value values[kRadix];
      transform_input(values, operands, group * args.inputs + term / segments.count, start,
                      segments, roots, exchange, t);
      PLANISH_UNROLL
      for (uint i = 0; i < kRadix; ++i) {
        sums[i] = sums[i] + conjugate(values[i]) * as_value(spectra[i * kSpectrumThreads]);
      }
    }
  }
  transform(sums, roots, exchange, t);

  // The transform spreads a NaN or an infinity over both blocks, so the direct sum makes each such
  // frame again.
  const OutputLine result = operands.output_line(group, column, first_frame + t);
  uint spoiled = 0;
  PLANISH_UNROLL
  for (uint i = 0; i < 2 * kRadix; ++i) {
    const uint step = i / 2 * kSpectrumThreads;
    const float sum = i % 2 == 0 ? sums[i / 2].re : -sums[i / 2].im;
    if (t + step >= segments.hop) continue;
    if (isfinite(sum)) {
      const long frame = step + i % 2 * segments.partner;
      operands.write(result, frame, sum, operands.residual_at(result, frame));
    } else {
      spoiled |= 1u << i;
    }
  }
  for (; spoiled != 0; spoiled &= spoiled - 1) {
    const uint i = ctz(spoiled);
    const long frame = i / 2 * kSpectrumThreads + i % 2 * segments.partner;
    if (!operands.is_in_result(result, frame)) continue;
    operands.write(result, frame,
                   direct_sum(operands, weights, group, column, first_frame + t + frame),
                   operands.residual_at(result, frame));
  }
}

// clang-format off
template [[host_name("conv_spectra_float32")]] kernel decltype(conv_spectra<float>) conv_spectra<float>;
template [[host_name("conv_spectra_float16")]] kernel decltype(conv_spectra<half>) conv_spectra<half>;
template [[host_name("conv_spectra_bfloat16")]] kernel decltype(conv_spectra<bfloat>) conv_spectra<bfloat>;
template [[host_name("conv_input_spectra_float32")]] kernel decltype(conv_input_spectra<float>) conv_input_spectra<float>;
template [[host_name("conv_input_spectra_float16")]] kernel decltype(conv_input_spectra<half>) conv_input_spectra<half>;
template [[host_name("conv_input_spectra_bfloat16")]] kernel decltype(conv_input_spectra<bfloat>) conv_input_spectra<bfloat>;
template [[host_name("conv_overlap_save_float32")]] kernel decltype(conv_overlap_save<float>) conv_overlap_save<float>;
template [[host_name("conv_overlap_save_float16")]] kernel decltype(conv_overlap_save<half>) conv_overlap_save<half>;
template [[host_name("conv_overlap_save_bfloat16")]] kernel decltype(conv_overlap_save<bfloat>) conv_overlap_save<bfloat>;
// clang-format on
