// Each common dtype to and from a vector of float32, for *_simd.cpp files.
//
// A codec has the type `Stored` of one element in memory. read() gives one vector of them, and
// write() takes two, since narrowing a pair takes no more instructions than narrowing one. write()
// is told the codec that the values came from, since some need less care.
#pragma once

#include <limits>

#include "cpu/narrow.h"

namespace planish::cpu::PLANISH_ISA {

using Floats = Vec<float>;
using Doubles = Vec<double>;
using Words = Vec<uint32_t>;
using Ints = Vec<int32_t>;

struct Float32Codec {
  using Stored = float;

  static PLANISH_INLINE Floats read(const float* source) { return load<Floats>(source); }

  template <class Source>
  static PLANISH_INLINE void write(float* destination, Floats first, Floats second) {
    store(destination, first);
    store(destination + kLanes<float>, second);
  }
};

// Reads for a float narrower than float32. Thirteen bits are two more than float16 has, and few
// enough that float32 holds them exactly down to where bfloat16 gives zero.
struct Float64Codec {
  using Stored = double;

  static PLANISH_INLINE Floats read(const double* source) {
    return nearest(to_odd(load<Doubles>(source)), to_odd(load<Doubles>(source + kLanes<double>)));
  }

  static PLANISH_INLINE Floats read_nearest(const double* source) {
    return nearest(load<Doubles>(source), load<Doubles>(source + kLanes<double>));
  }

  template <class Source>
  static PLANISH_INLINE void write(double* destination, Floats first, Floats second) {
    store(destination, widen_half<0>(first));
    store(destination + kLanes<double>, widen_half<1>(first));
    store(destination + 2 * kLanes<double>, widen_half<0>(second));
    store(destination + 3 * kLanes<double>, widen_half<1>(second));
  }

 private:
  static PLANISH_INLINE Floats nearest(Doubles first, Doubles second) {
    const auto low = __builtin_convertvector(first, Vec<float, kLanes<double>>);
    const auto high = __builtin_convertvector(second, Vec<float, kLanes<double>>);
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return __builtin_shufflevector(low, high, I...);
    }(std::make_integer_sequence<int, kLanes<float>>{});
  }

  static PLANISH_INLINE Doubles to_odd(Doubles wide) {
    constexpr uint64_t dropped = (uint64_t{1} << 40) - 1;
#ifdef __AVX512F__
    // round_to_odd in two instructions, not three: where any is set, (bits & ~dropped) | odd.
    const auto bits = (__m512i)wide;
    const __m512i mask = _mm512_set1_epi64(dropped);
    return (Doubles)_mm512_mask_ternarylogic_epi64(bits, _mm512_test_epi64_mask(bits, mask), mask,
                                                   _mm512_set1_epi64(dropped + 1), 0xba);
#else
    return from_bits<Doubles>(round_to_odd(to_bits(wide), dropped));
#endif
  }
};

// int32, or any narrower integer.
template <class Integer, int Width = 8 * sizeof(Integer)>
struct IntegerCodec {
  using Stored = Integer;
  static constexpr int kExcess = 8 * sizeof(Stored) - Width;
  static constexpr Stored kLowest = std::numeric_limits<Stored>::min() >> kExcess;
  static constexpr Stored kHighest = std::numeric_limits<Stored>::max() >> kExcess;

  static PLANISH_INLINE Ints read_integers(const Stored* source) {
    if constexpr (Width == 32) {
      return load<Ints>(source);
    } else if constexpr (Width == 4) {
      const Words wide = load_widened<uint8_t>(source);
      return kLowest < 0 ? (Ints)(wide << 28) >> 28 : (Ints)(wide & 15);
    } else {
      return (Ints)load_widened<Stored>(source);
    }
  }

  static PLANISH_INLINE void write_clamped(Stored* destination, Ints first, Ints second) {
    if constexpr (Width == 32) {
      store(destination, first);
      store(destination + kLanes<float>, second);
    } else if constexpr (Width == 4) {
      const auto nibbles = [](Ints values) __attribute__((always_inline)) {
        values = values < kLowest ? kLowest : values;
        return (values > kHighest ? kHighest : values) & 15;
      };
      store_clamped<uint8_t>(destination, nibbles(first), nibbles(second));
    } else {
      store_clamped<Stored>(destination, first, second);
    }
  }

  static PLANISH_INLINE Floats read(const Stored* source) {
    return __builtin_convertvector(read_integers(source), Floats);
  }

  template <class Source>
  static PLANISH_INLINE void write(Stored* destination, Floats first, Floats second) {
    write_clamped(destination, truncate<Stored>(first), truncate<Stored>(second));
  }
};

// An integer that float32 may not hold, on its way to bfloat16: the one narrower float that does
// not overflow there. Most such integers are small, and need no care.
template <class Wide>
PLANISH_INLINE auto read_rounded_to_odd(const Wide* source) {
  using Results = Vec<float, kLanes<Wide>>;
  constexpr bool is_signed = std::is_signed_v<Wide>;
  const auto values = load<Vec<Wide>>(source);
  const auto from_lowest = (Vec<std::make_unsigned_t<Wide>>)values + (is_signed ? 1U << 23 : 0);
  const auto excess = (Words)(from_lowest >> 24);
  if (Lanes<Floats>::any_lane(excess != 0)) [[unlikely]]
    return __builtin_convertvector(shorten_for_float32<8 * sizeof(Wide)>(values, is_signed),
                                   Results);
  return __builtin_convertvector(__builtin_convertvector(values, Vec<int32_t, kLanes<Wide>>),
                                 Results);
}

struct OddInt32Codec : IntegerCodec<int32_t> {
  static PLANISH_INLINE Floats read(const int32_t* source) { return read_rounded_to_odd(source); }
};

struct Float16Codec {
  using Stored = uint16_t;

  static PLANISH_INLINE Floats read(const uint16_t* source) { return load_float16(source); }

  template <class Source>
  static PLANISH_INLINE void write(uint16_t* destination, Floats first, Floats second) {
    store_float16(destination, first);
    store_float16(destination + kLanes<float>, second);
  }
};

struct BFloat16Codec {
  using Stored = uint16_t;

  static PLANISH_INLINE Floats read(const uint16_t* source) { return load_bfloat16(source); }

  template <class Source>
  static PLANISH_INLINE void write(uint16_t* destination, Floats first, Floats second) {
    using Format = BFloat16Format;
    constexpr bool is_from_integer = requires { Source::kHighest; };
    if (is_from_integer || !any_nan(first, second)) [[likely]]
      return store(destination,
                   halves_of<1>(Format::round_number(first), Format::round_number(second)));
    store(destination, halves_of<1>(Format::round(first), Format::round(second)));
  }
};

template <class Format, bool Saturate = true>
struct ByteFloatCodec {
  using Stored = uint8_t;

  static PLANISH_INLINE Floats read(const uint8_t* source) {
    const auto halves = Format::as_scaled_float16(load_bytes_widened(source));
    return Format::unscale(load_float16(&halves));
  }

  template <class Source>
  static PLANISH_INLINE void write(uint8_t* destination, Floats first, Floats second) {
    store_clamped<uint8_t>(destination, (Ints)Format::encode(first, Saturate),
                           (Ints)Format::encode(second, Saturate));
  }
};

}  // namespace planish::cpu::PLANISH_ISA
