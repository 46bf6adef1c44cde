// One batch of 1-D transforms, as `ops` hands it to a back end.
#pragma once

#include <span>

#include "common/complex.h"
#include "core/cache.h"
#include "core/coalesce.h"
#include "planish/array.h"

namespace planish::fourier {

enum class Kind : uint8_t {
  complex,
  from_real,  // gives bins 0 to length / 2
  to_real,    // takes those bins
};

// What the result of the complex transform under a real one must be multiplied by. Untangling
// doubles a spectrum. And on the way to a signal of odd length, bin 0 is read as half its real part
// and the others once, though each stands for its mirror image too.
inline double real_scale(Kind kind, int64_t length) {
  if (kind == Kind::from_real && length % 2 == 0) return 0.5;
  return kind == Kind::to_real && length % 2 != 0 ? 2 : 1;
}

// The input or the output: one array, complex or real, or two real planes with the same strides.
struct Operand {
  const Array* array;
  const Array* imaginary = nullptr;

  bool is_interleaved() const { return bits_of(array->dtype()) > bits_of(part_type()); }
  bool has_imaginary() const { return is_interleaved() || imaginary != nullptr; }
  int parts_per_element() const { return is_interleaved() ? 2 : 1; }

  DType part_type() const {
    if (array->dtype() == DType::complex64) return DType::float32;
    return array->dtype() == DType::complex128 ? DType::float64 : array->dtype();
  }
};

// The operands have the same shape but for `axis`, and the output is not empty. They do not
// overlap, unless exactly. Parts are float64 on both sides, or else float32, float16 or bfloat16.
struct Problem {
  Kind kind;
  bool inverse;    // the sign of the exponent is +
  int64_t length;  // the input is cropped to this, or padded with zeros
  int axis;
  double scale;
  Operand input;
  Operand output;

  int64_t points_in() const {
    return std::min(input.array->shape()[axis], kind == Kind::to_real ? length / 2 + 1 : length);
  }

  int64_t points_out() const { return output.array->shape()[axis]; }

  // A real transform of even length runs as a complex one of half that (common/real_spectrum.h).
  bool is_halved() const { return kind != Kind::complex && length % 2 == 0; }

  // The loop over lines. Operand 0 is the output, and 1 the input.
  Loop<2> batch() const {
    Dims shape = output.array->shape();
    shape[axis] = 1;
    return coalesce<2>(shape, {&output.array->strides(), &input.array->strides()});
  }
};

// Transforms a table of smooth length in place. GPUs have no doubles, so `ops` lends them the
// CPU's.
using TableFft = void (*)(std::span<Complex<double>>);

// For plans whose tables are in host memory. That of a prime takes 24 bytes a point, in float32.
inline Cache& host_plan_cache() {
  return made_once([] { return new Cache("FFT plans", size_t{160} << 20); });
}

}  // namespace planish::fourier
