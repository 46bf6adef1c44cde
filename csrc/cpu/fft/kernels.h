// The FFT's load and store stages, which move points between the caller's memory and the work space
// that the passes run in (pass_kernels.h).
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/complex.h"
#include "planish/dtype.h"

namespace planish::cpu::fft {

// A line of complex points in the caller's memory. Steps count real and imaginary parts.
template <class T>
struct Signal {
  std::byte* re;
  std::byte* im;
  DType part;
  int64_t step;

  // Points past these read as zero, and are not written. im_length is 0 for real data, and is
  // otherwise re_length or one less.
  int64_t re_length;
  int64_t im_length;

  // What a load or a store does on the way.
  T scale = 1;                          // of what is written
  const Complex<T>* factors = nullptr;  // one for each point, on reading or writing
  const T* weights = nullptr;  // one for each part, where read_lines reads consecutive parts
  bool halves_first = false;   // point 0 reads as half of its real part

  static constexpr DType kNativePart = sizeof(T) == 8 ? DType::float64 : DType::float32;

  static Signal of(Complex<T>* points, int64_t length) {
    auto* bytes = reinterpret_cast<std::byte*>(points);
    return {bytes, bytes + sizeof(T), kNativePart, 2, length, length};
  }

  static Signal of(T* samples, int64_t length) {
    auto* bytes = reinterpret_cast<std::byte*>(samples);
    return {bytes, bytes, kNativePart, 1, length, 0};
  }

  int64_t part_bytes() const { return part == kNativePart ? sizeof(T) : 2; }

  // To the same points of a line that lies `parts` further on.
  void move(int64_t parts) {
    re += parts * part_bytes();
    im += parts * part_bytes();
  }

  Signal moved(int64_t parts) const {
    Signal other = *this;
    other.move(parts);
    return other;
  }

  // Whether lines this far apart have each point, or each of its two parts, next to the last one's.
  bool is_side_by_side(int64_t line_step) const {
    if (im != re + part_bytes() || im_length == 0) return line_step == 1;
    return line_step == 2 && im_length == re_length;
  }

  // Whether its first `length` points are whole Complex<T> values that need nothing done to them.
  bool is_plain(int64_t length) const {
    return part == kNativePart && im == re + sizeof(T) && im_length >= length &&
           factors == nullptr && weights == nullptr && !halves_first;
  }

  bool is_dense(int64_t length) const { return step == 2 && is_plain(length); }
  bool is_dense_planes(int64_t length) const {
    return part == kNativePart && step == 1 && im_length >= length && factors == nullptr &&
           !halves_first;
  }
  int64_t to_imaginary() const { return (im - re) / static_cast<int64_t>(sizeof(T)); }
  T* parts() const { return reinterpret_cast<T*>(re); }
};

// Neighbouring lines: line l lies l * line_step parts after `signal`.
template <class T>
struct Lines {
  Signal<T> signal;
  int64_t line_step;

  Lines from(int64_t line) const { return {signal.moved(line * line_step), line_step}; }
};

// The work space of one transform in each lane. Point p is the complex vector at positions[p].
template <class T>
struct WorkBlock {
  T* work;
  const int32_t* positions;
  int points;
  int lanes;                   // how many are in use
  bool is_prefetched = false;  // a pass prefetches the next rows, so that staging need not
  int blocks = 1;              // of the same form, `block_step` apart
  int64_t block_step = 0;
  bool is_real = false;  // nothing will read the imaginary parts
};

// Where the lines of some blocks lie, in bytes from a signal. Unused lanes repeat the last offset.
struct LaneOffsets {
  const int64_t* offsets;  // one for each `together` lanes, whose lines are side by side
  int together;            // a power of two; for narrow parts, 1 or all
  int64_t ahead;           // to the lines that come next
};

// Each converts and pads as it goes.
template <class T>
struct StagingKernels {
  void (*read_blocks)(const Signal<T>&, const LaneOffsets&, const WorkBlock<T>&);
  void (*write_blocks)(const Signal<T>&, const LaneOffsets&, const WorkBlock<T>&);

  // For one block, whose lane l is the line that lies l * line_step further on.
  void (*read_lines)(const Signal<T>&, int64_t line_step, const WorkBlock<T>&);
  void (*write_lines)(const Signal<T>&, int64_t line_step, const WorkBlock<T>&);

  // Lane l of point p is the signal's point first + p * pitch + l.
  void (*read_columns)(const Signal<T>&, int64_t first, int64_t pitch, const WorkBlock<T>&);
  void (*write_columns)(const Signal<T>&, int64_t first, int64_t pitch, const WorkBlock<T>&);

  // One of the two has parts of type T.
  void (*copy_line)(const Signal<T>& from, const Signal<T>& to, int64_t length);
};

inline constexpr int kFineTwiddles = 1024;

// The post-processing of a real transform of length 2 * half (postprocess.h). Bin k + 1 has the
// twiddle fine[k % kFineTwiddles] * coarse[k / kFineTwiddles].
template <class T>
struct RealArguments {
  int64_t half;
  bool to_real;
  Complex<T> first;  // the twiddle of bin 0
  const T* fine_re;
  const T* fine_im;
  const Complex<T>* coarse;
};

template <class T>
struct RealKernels {
  // `to` gets the conjugates of `from`, last first.
  void (*reflect)(Complex<T>* from, Complex<T>* to, int64_t count);

  // Bins k and half - k of each of `count` lines, for k from `begin` to `end`, where begin - 1 is a
  // multiple of kFineTwiddles. The range from 1 also takes bins 0 and `half`, which exists on the
  // spectrum's side only. `to` has parts of type T and no scale, and may be `from`.
  void (*postprocess_lines)(const RealArguments<T>&, const Lines<T>& from, const Lines<T>& to,
                            int count, int64_t begin, int64_t end);

  // All half + 1 bins of each block. They stay there, unless `spectra` is given: plain lines that
  // are side by side and fill the lanes, which are then read or written directly.
  void (*postprocess_block)(const RealArguments<T>&, const WorkBlock<T>&, const Signal<T>* spectra);
};

}  // namespace planish::cpu::fft
