// Reads and writes a Signal a vector at a time, whatever its type and steps.
#pragma once

#include <algorithm>

#include "cpu/fft/complex_vec.h"
#include "cpu/fft/kernels.h"
#include "cpu/narrow.h"

namespace planish::cpu::PLANISH_ISA {

// `Part` is the signal's own. Offsets and steps count parts; counts run from 0 to kLanes<T>.
template <class T, DType Part>
class SignalAccess {
 public:
  static constexpr int kWidth = kLanes<T>;
  static constexpr int64_t kPartBytes = bits_of(Part) / 8;

  PLANISH_INLINE explicit SignalAccess(const fft::Signal<T>& signal) : signal_(signal) {}

  PLANISH_INLINE bool is_interleaved() const {
    return signal_.im == signal_.re + kPartBytes && signal_.im_length > 0;
  }

  // How many of the kWidth points from `first` lie under `length`.
  static PLANISH_INLINE int count_under(int64_t length, int64_t first) {
    return static_cast<int>(std::clamp<int64_t>(length - first, 0, kWidth));
  }

  static PLANISH_INLINE Vec<T> load_whole(const void* source) {
    if constexpr (Part == DType::float16) return load_float16(source);
    if constexpr (Part == DType::bfloat16) return load_bfloat16(source);
    return load<Vec<T>>(source);
  }

  static PLANISH_INLINE void store_whole(void* target, Vec<T> parts) {
    if constexpr (Part == DType::float16) store_float16(target, parts);
    if constexpr (Part == DType::bfloat16) store_bfloat16(target, parts);
    if constexpr (kIsNative) store(target, parts);
  }

  static PLANISH_INLINE Vec<T> load_parts(const std::byte* source, int64_t step, int count) {
    if (step == 1 && count == kWidth) return load_whole(source);
    if (count == 0) return Vec<T>{};
    if (kIsNative && step == 1) return load_first<Vec<T>>(source, count);
    return load_singly(source, step, count);
  }

  static PLANISH_INLINE void store_parts(std::byte* target, int64_t step, int count, Vec<T> parts) {
    if (step == 1 && count == kWidth) {
      store_whole(target, parts);
    } else if (count > 0 && kIsNative && step == 1) {
      store_first(target, parts, count);
    } else if (count > 0) {
      store_singly(target, step, count, parts);
    }
  }

  // One point in each lane, `step` apart, as it is stored.
  PLANISH_INLINE ComplexVec<T> read(int64_t offset, int64_t step, int re_count,
                                    int im_count) const {
    const std::byte* re = signal_.re + offset * kPartBytes;
    if (step == 2 && is_interleaved() && re_count - im_count <= 1) {
      const int count = re_count + im_count;
      return deinterleave(load_parts(re, 1, count_under(count, 0)),
                          load_parts(re + kWidth * kPartBytes, 1, count_under(count, kWidth)));
    }
    if (kIsNative && is_interleaved() && im_count == kWidth) {
      return deinterleave(load_points(re, step),
                          load_points(re + kWidth / 2 * step * kPartBytes, step));
    }
    return {load_parts(re, step, re_count),
            load_parts(signal_.im + offset * kPartBytes, step, im_count)};
  }

  // Scales what it writes.
  PLANISH_INLINE void write(int64_t offset, int64_t step, int re_count, int im_count,
                            ComplexVec<T> value) const {
    value = scaled(value, signal_.scale);
    std::byte* re = signal_.re + offset * kPartBytes;
    if (step == 2 && is_interleaved() && re_count == im_count) {
      store_parts(re, 1, count_under(2 * re_count, 0), interleave<0>(value));
      store_parts(re + kWidth * kPartBytes, 1, count_under(2 * re_count, kWidth),
                  interleave<1>(value));
    } else if (kIsNative && is_interleaved() && im_count == kWidth) {
      store_points(re, step, interleave<0>(value));
      store_points(re + kWidth / 2 * step * kPartBytes, step, interleave<1>(value));
    } else {
      store_parts(re, step, re_count, value.re);
      store_parts(signal_.im + offset * kPartBytes, step, im_count, value.im);
    }
  }

  // `count` neighbouring points from `first`, with the signal's padding and factors.
  PLANISH_INLINE ComplexVec<T> read_points(int64_t first, int count) const {
    const int re_count = std::min(count, count_under(signal_.re_length, first));
    const int im_count = std::min(count, count_under(signal_.im_length, first));
    if (re_count == 0) return ComplexVec<T>{};
    ComplexVec<T> value = read(first * signal_.step, signal_.step, re_count, im_count);
    if (first == 0 && signal_.halves_first) {
      const Vec<T> is_first = {1};
      value = {is_first > 0 ? value.re / 2 : value.re, is_first > 0 ? Vec<T>{} : value.im};
    }
    return with_factors(value, first);
  }

  PLANISH_INLINE void write_points(int64_t first, int count, ComplexVec<T> value) const {
    const int re_count = std::min(count, count_under(signal_.re_length, first));
    const int im_count = std::min(count, count_under(signal_.im_length, first));
    if (re_count == 0) return;
    write(first * signal_.step, signal_.step, re_count, im_count, with_factors(value, first));
  }

  // A complex vector's worth of parts from `offset`.
  PLANISH_INLINE void prefetch(int64_t offset) const {
    prefetch_vec(reinterpret_cast<const T*>(signal_.re + offset * kPartBytes));
  }

  // The kWidth points from `first`, if they are close together.
  PLANISH_INLINE void prefetch_points(int64_t first) const {
    if (first >= signal_.re_length) return;
    prefetch(first * signal_.step);
    if (signal_.factors != nullptr) prefetch_vec(&signal_.factors[first].re);
  }

 private:
  static constexpr bool kIsNative = kPartBytes == sizeof(T);

  // Tables of factors are padded, so a whole vector can be read from any point.
  PLANISH_INLINE ComplexVec<T> with_factors(ComplexVec<T> value, int64_t first) const {
    if (signal_.factors == nullptr) return value;
    return value * load_interleaved(&signal_.factors[first].re);
  }

  // Half a vector of whole points, `step` apart, each moved as a unit.
  [[gnu::noinline]] static Vec<T> load_points(const std::byte* source, int64_t step) {
    constexpr int kWordsInPoint = sizeof(T) / 4;
    return [&]<int... Word>(std::integer_sequence<int, Word...>) {
      return (Vec<T>)Vec<double>{load<double>(source + Word / kWordsInPoint * step * kPartBytes +
                                              Word % kWordsInPoint * 8)...};
    }(std::make_integer_sequence<int, kLanes<double>>{});
  }

  [[gnu::noinline]] static void store_points(std::byte* target, int64_t step, Vec<T> parts) {
    Complex<T> points[kWidth / 2];
    store(points, parts);
    for (const Complex<T>& point : points) {
      store(target, point);
      target += step * kPartBytes;
    }
  }

  [[gnu::noinline]] static Vec<T> load_singly(const std::byte* source, int64_t step, int count) {
    if (kIsNative && count == kWidth) {
      return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
        return Vec<T>{load<T>(source + Lane * step * kPartBytes)...};
      }(std::make_integer_sequence<int, kWidth>{});
    }
    std::byte gathered[kWidth * kPartBytes] = {};
    for (int lane = 0; lane < count; ++lane) {
      std::memcpy(gathered + lane * kPartBytes, source + lane * step * kPartBytes, kPartBytes);
    }
    return load_whole(gathered);
  }

  [[gnu::noinline]] static void store_singly(std::byte* target, int64_t step, int count,
                                             Vec<T> parts) {
    std::byte converted[kWidth * kPartBytes];
    store_whole(converted, parts);
    for (int lane = 0; lane < count; ++lane) {
      std::memcpy(target + lane * step * kPartBytes, converted + lane * kPartBytes, kPartBytes);
    }
  }

  fft::Signal<T> signal_;  // a copy, which stores cannot alias
};

template <class T>
PLANISH_INLINE T* point_in(const fft::WorkBlock<T>& block, int64_t point) {
  return block.work + block.positions[point] * kVecParts<T>;
}

template <class T>
using NativeAccess = SignalAccess<T, fft::Signal<T>::kNativePart>;

// Calls body(access) with the SignalAccess that suits `signal`.
template <class T, class Body>
PLANISH_INLINE void with_access(const fft::Signal<T>& signal, const Body& body) {
  if constexpr (sizeof(T) == 8) {
    body(SignalAccess<T, DType::float64>(signal));
  } else if (signal.part == DType::float32) {
    body(SignalAccess<T, DType::float32>(signal));
  } else if (signal.part == DType::float16) {
    body(SignalAccess<T, DType::float16>(signal));
  } else {
    body(SignalAccess<T, DType::bfloat16>(signal));
  }
}

}  // namespace planish::cpu::PLANISH_ISA
