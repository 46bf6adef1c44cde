// The stages that begin and end a plain FFT, and on which others are built:
//
//   load:   z = pad(x, n).astype(complex64), conjugated for an inverse transform
//   store:  y = z.astype(y.dtype)
//
// An operand has any stride, and any Form and Part (fft/arguments.h).
//
// Every load stage has the members of MemoryLoad down to weigh(), and every store stage those of
// MemoryStore. An `index` counts the complex points of a line's whole signal.
#pragma once

#include "common/formats.h"
#include "fft/lines.h"

constant uint kLoadForm [[function_constant(13)]];
constant uint kLoadPart [[function_constant(14)]];
constant uint kStoreForm [[function_constant(15)]];
constant uint kStorePart [[function_constant(16)]];

namespace planish {
namespace fft_pass {

// The elements that one point takes along a line.
PLANISH_INLINE int elements_in_point(uint form) { return form == kPairs ? 2 : 1; }

// Only the load itself is conditional, so that a thread's loads are all in flight together.
PLANISH_INLINE float read_part(device const float* buffer, long index, bool exists) {
  if (kLoadPart == kFloat32) return exists ? buffer[index] : 0.0f;
  const ushort bits = exists ? ((device const ushort*)buffer)[index] : ushort(0);
  if (kLoadPart == kFloat16) return float(as_type<half>(bits));
  return BFloat16Format::decode<float>(uint(bits));
}

inline void write_part(device float* buffer, long index, float value) {
  if (kStorePart == kFloat32) {
    buffer[index] = value;
  } else if (kStorePart == kFloat16) {
    ((device half*)buffer)[index] = half(value);
  } else {
    ((device ushort*)buffer)[index] = ushort(BFloat16Format::encode(value));
  }
}

struct MemoryLoad {
  constant Arguments* arguments;
  device const float* values;
  device const float* imaginary;  // for kPlanes

  // A stage that reads only samples spares the shader the code for half spectra.
  enum { kMayReadBins = true };

  // Edges are lines that need a slower way of reading. The pass compiles its loads once for each.
  enum { kHasEdges = false };
  PLANISH_INLINE bool is_edge(Line) const thread { return false; }

  // Zero unless `wanted`. A stage may read any line as an edge.
  PLANISH_INLINE Point read(Line line, Index index, bool wanted, bool /*as_edge*/) const thread {
    const Point value = stored(line, index, wanted);
    return {value.re, value.im * arguments->input_sign};
  }

  // Follows all of a thread's reads, so that none of them waits for the one before.
  PLANISH_INLINE Point weigh(Index, Point value) const thread { return value; }

  // How many elements the line has from point `index` on. The rest is zeros.
  PLANISH_INLINE int elements_from(Index index) const thread {
    const int width = elements_in_point(kLoadForm);
    return has(kLoadOptions, kBounded) ? int(arguments->input.length) - width * index.value()
                                       : width;
  }

  PLANISH_INLINE Point stored(Line line, Index index, bool wanted) const thread {
    constant Operand& input = arguments->input;
    const bool exists = wanted && elements_from(index) > 0;
    const long step = has(kLoadOptions, kUnitStep) ? 1 : input.step;
    const long place = line.input + index.times(elements_in_point(kLoadForm) * step);
    if (kLoadForm == kComplex) {
      device const float2* point = (device const float2*)values + input.offset + place;
      return to_point(exists ? *point : float2(0.0f));
    }
    Point value = {read_part(values, input.offset + place, exists), 0.0f};
    if (kLoadForm == kPlanes) {
      value.im = read_part(imaginary, input.imaginary_offset + place, exists);
    } else if (kLoadForm == kPairs) {
      value.im = read_part(values, input.offset + place + step, exists && elements_from(index) > 1);
    }
    return value;
  }
};

struct MemoryStore {
  constant Arguments* arguments;
  device float* values;
  device float* imaginary;  // for kPlanes

  // A stage that writes to threadgroup memory must wait for the last exchange to be read.
  enum { kIsShared = false };

  // The pass has scaled the value, and checked that it is inside the operand.
  PLANISH_INLINE void write(Line line, Index index, Point value) const thread {
    constant Operand& output = arguments->output;
    const long step = has(kStoreOptions, kUnitStep) ? 1 : output.step;
    const long place = line.output + index.times(elements_in_point(kStoreForm) * step);
    if (kStoreForm == kComplex) {
      ((device float2*)values + output.offset)[place] = float2(value.re, value.im);
      return;
    }
    write_part(values, output.offset + place, value.re);
    if (kStoreForm == kPlanes) write_part(imaginary, output.imaginary_offset + place, value.im);
    if (kStoreForm == kPairs) write_part(values, output.offset + place + step, value.im);
  }
};

}  // namespace fft_pass
}  // namespace planish
