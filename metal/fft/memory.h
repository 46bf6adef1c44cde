// The FFT shader's loads and stores, where padding, conversion and scaling happen.
#pragma once

#include "common/formats.h"
#include "common/padding.h"
#include "common/real_spectrum.h"
#include "common/spectrogram.h"
#include "fft/lines.h"
#include "fft/roots.h"

namespace planish {
namespace fft_pass {

struct Buffers {
  device const float* input;
  device const float* input_imaginary;
  device float* output;
  device float* output_imaginary;
  device const float2* twiddles;
  device const float2* filter;
  device const float2* chirp;
  device const float* window;
  device const spectrogram::Band* bands;
  device const float* weights;
  threadgroup float* tile;
};

// Only the load itself is conditional, so that a thread's loads are all in flight together.
PLANISH_INLINE float read_part(device const float* buffer, long index, bool exists) {
  if (kLoadPart == kFloat32) return exists ? buffer[index] : 0.0f;
  const ushort bits = exists ? ((device const ushort*)buffer)[index] : ushort(0);
  if (kLoadPart == kFloat16) return float(as_type<half>(bits));
  return BFloat16Format::decode<float>(uint(bits));
}

PLANISH_INLINE void write_part(device float* buffer, long index, float value) {
  if (kStorePart == kFloat16) ((device half*)buffer)[index] = half(value);
  if (kStorePart == kBFloat16)
    ((device ushort*)buffer)[index] = ushort(BFloat16Format::encode(value));
  if (kStorePart == kFloat32) buffer[index] = value;
}

// Sample `sample` of a frame that reaches past an end of its clip.
PLANISH_INLINE float read_padded(Buffers buffers, constant Arguments& arguments, Line line,
                                 int sample, bool wanted) {
  constant Frames& frames = arguments.frames;
  const long start = frames.start + line.frame * frames.hop;
  const long source = extended_frame(start + sample, frames.samples, frames.padding);
  const long first = (arguments.input.offset + line.input) * (kLoadForm == kComplex ? 2 : 1);
  return read_part(buffers.input, first + (source - start) * arguments.input.step,
                   wanted && source >= 0);
}

// The window's weights for the parts of point `index` of a frame. There are none past its end.
PLANISH_INLINE float2 window_at(Buffers buffers, constant Arguments& arguments, Index index) {
  const bool exists = !has(kLoadOptions, kChirp) || index.value() < int(arguments.points);
  if (kLoadForm == kReal) return float2(exists ? buffers.window[index.times(1)] : 0.0f, 0.0f);
  return exists ? ((device const float2*)buffers.window)[index.times(1)] : float2(0.0f);
}

// Point `index` of the line's signal, conjugated for an inverse transform, or else zero.
PLANISH_INLINE Point read(Buffers buffers, constant Arguments& arguments, Line line, Index index,
                          bool wanted) {
  constant Operand& input = arguments.input;
  const int width = kLoadForm == kPairs ? 2 : 1;
  const int left = has(kLoadOptions, kBounded) ? int(input.length) - width * index.value() : width;
  const bool exists = wanted && left > 0;
  PLANISH_CONSTANT_IF (has(kFrameOptions, kFramed)) {
    const int samples = kLoadForm == kReal ? 1 : 2;
    if (line.is_edge) {
      return {read_padded(buffers, arguments, line, samples * index.value(), exists),
              read_padded(buffers, arguments, line, 2 * index.value() + 1, exists && samples == 2)};
    }
  }
  const long step = has(kLoadOptions, kUnitStep) ? 1 : input.step;
  const long place = line.input + index.times(width * step);

  Point value = {0.0f, 0.0f};
  if (kLoadForm == kComplex) {
    device const float2* point = (device const float2*)buffers.input + input.offset + place;
    value = to_point(exists ? *point : float2(0.0f));
  } else {
    value.re = read_part(buffers.input, input.offset + place, exists);
  }
  if (kLoadForm == kPlanes) {
    value.im = read_part(buffers.input_imaginary, input.imaginary_offset + place, exists);
  }
  if (kLoadForm == kPairs) {
    value.im = read_part(buffers.input, input.offset + place + step, exists && left > 1);
  }
  if (has(kFrameOptions, kFramed)) return value;
  return {value.re, value.im * arguments.input_sign};
}

// The root that untangles bin `index`. A pass with whole lines has them after its twiddles.
PLANISH_INLINE Point real_root(Buffers buffers, constant Arguments& arguments, Index index) {
  PLANISH_CONSTANT_IF (has(kOptions, kColumns)) return root_at(arguments.untangle_phase, index);
  return to_point((buffers.twiddles + 2 * kPoints)[index.times(1)]);
}

// Bin `index` of a real signal's spectrum and its mirror image, from the half-length transform.
PLANISH_INLINE BinPair<float> untangle_after(Buffers buffers, constant Arguments& arguments,
                                             Index index, Point low, Point high) {
  return untangle(low, high, times_minus_i(real_root(buffers, arguments, index)));
}

PLANISH_INLINE Point read_untangled(Buffers buffers, constant Arguments& arguments, Line line,
                                    Index index) {
  const int last = int(arguments.points);
  PLANISH_CONSTANT_IF (has(kOptions, kFromReal)) {
    const int bin = index.value();
    const bool is_end = bin == 0 || bin >= last;
    const Point low = read(buffers, arguments, line, index_of(is_end ? 0 : bin), true);
    const Point high = read(buffers, arguments, line, index_of(is_end ? 0 : last - bin), true);
    const Point value = untangle_after(buffers, arguments, index, low, high).low;
    return {value.re, is_end ? 0.0f : value.im};
  }
  const bool wanted = !has(kLoadOptions, kChirp) || index.value() < last;
  Point low = read(buffers, arguments, line, index, wanted);
  Point high = read(buffers, arguments, line, index.mirrored_in(last), wanted);
  if (index.k == 0 && index.first == 0) low.im = high.im = 0.0f;
  const Point root = real_root(buffers, arguments, index);
  return untangle(low, high, Point{-root.im, root.re}).low;
}

// Bluestein's chirp, at a point of the pass's line or else of the whole signal. In the padding any
// value will do, and a load takes a different one from a store: a compiler that saw the two to be
// the same would hold them in registers from one to the other.
PLANISH_INLINE Point chirp_at(Buffers buffers, constant Arguments& arguments, Index point,
                              Index in_signal, bool is_load) {
  const uint length = kConvolvesAlone ? arguments.length : arguments.points;
  const uint index = uint((kConvolvesAlone ? point : in_signal).value());
  return to_point(buffers.chirp[metal::min(index, is_load ? length - 1 : length)]);
}

PLANISH_INLINE Point load(Buffers buffers, constant Arguments& arguments, Butterfly at, uint k) {
  const Index index = at.input(arguments, k);
  PLANISH_CONSTANT_IF (has(kLoadOptions, kUntangle)) {
    return read_untangled(buffers, arguments, at.line, index);
  }
  return read(buffers, arguments, at.line, index, true);
}

// Applies the factors that a point has between its load and its first butterfly.
PLANISH_INLINE Point weighted(Buffers buffers, constant Arguments& arguments, Butterfly at, uint k,
                              Point value) {
  const Index index = at.input(arguments, k);
  PLANISH_CONSTANT_IF (has(kFrameOptions, kFramed)) {
    const float2 weights = window_at(buffers, arguments, index);
    value = {value.re * weights.x, value.im * weights.y};
  }
  if (has(kOptions, kHalveFirst) && k == 0 && index.first == 0) value = {value.re / 2, 0.0f};
  PLANISH_CONSTANT_IF (has(kLoadOptions, kChirp)) {
    value = value * chirp_at(buffers, arguments, at.point(k), index, true);
  }
  PLANISH_CONSTANT_IF (has(kOptions, kTwiddle)) {
    value = value * root_at(arguments.twiddle_phase * at.line.frequency, at.point(k));
  }
  return value;
}

// Writes point `index` of the line's signal, scaled.
PLANISH_INLINE void write(Buffers buffers, constant Arguments& arguments, Line line, Index index,
                          Point value, bool wanted) {
  constant Operand& output = arguments.output;
  const int width = kStoreForm == kPairs ? 2 : 1;
  const int element = width * index.value();
  const long step = has(kStoreOptions, kUnitStep) ? 1 : output.step;
  const long place = line.output + index.times(width * step);
  float re = value.re * arguments.scale;
  const float im = value.im * (arguments.scale * arguments.output_sign);
  if (!wanted || (has(kStoreOptions, kBounded) && element >= int(output.length))) return;

  PLANISH_CONSTANT_IF (has(kFrameOptions, kPower)) {
    re = spectrogram::power_of(Point{re, im}, kFrameOptions >> kExponentShift,
                               arguments.frames.exponent);
  }
  if (kTiled) {
    buffers.tile[int(line.tile) + element] = re;
    if (kStoreForm == kPairs) buffers.tile[int(line.tile) + element + 1] = im;
    return;
  }

  if (kStoreForm == kComplex) {
    ((device float2*)buffers.output + output.offset)[place] = float2(re, im);
  } else {
    write_part(buffers.output, output.offset + place, re);
  }
  if (kStoreForm == kPlanes)
    write_part(buffers.output_imaginary, output.imaginary_offset + place, im);
  if (kStoreForm == kPairs) write_part(buffers.output, output.offset + place + step, im);
}

}  // namespace fft_pass
}  // namespace planish
