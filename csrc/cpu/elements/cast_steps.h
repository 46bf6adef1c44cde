// The steps of casts, for cast_simd.cpp. Those that are one C++ conversion are plain loops, left to
// the vectoriser.
#pragma once

#include <algorithm>

#include "cpu/elements/cast.h"
#include "cpu/elements/codecs.h"

namespace planish::cpu::PLANISH_ISA {

// Calls convert(source, destination) at every `Lanes` elements.
template <class From, class To, int Lanes = 2 * kLanes<float>, class Convert>
PLANISH_INLINE void each_vector(const void* source, void* destination, int64_t count,
                                const Convert& convert) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(destination);
  for (int64_t index = 0; index < count; index += Lanes) convert(from + index, to + index);
}

// Calls destination[i] = convert(source[i * FromStride]).
template <class From, class To, int FromStride = 1, class Convert>
PLANISH_INLINE void each_element(const void* source, void* destination, int64_t count,
                                 const Convert& convert) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(destination);
  for (int64_t index = 0; index < (count & -kCastUnroll); ++index) {
    to[index] = convert(load<From>(from + index * FromStride));
  }
}

template <class From, class To, int Parts = 1>
void plain(const void* source, void* destination, int64_t count) {
  each_element<From, To>(source, destination, count * Parts,
                         [](From value) { return static_cast<To>(value); });
}

template <class Source, class Destination>
void through_float32(const void* source, void* destination, int64_t count) {
  each_vector<typename Source::Stored, typename Destination::Stored>(
      source, destination, count, [](auto* from, auto* to) {
        Destination::template write<Source>(to, Source::read(from),
                                            Source::read(from + kLanes<float>));
      });
}

// Rounding twice can only go wrong where the first result is a tie, which is rare. Without ties,
// the second rounding is one addition.
inline void bfloat16_from_float64(const void* source, void* destination, int64_t count) {
  each_vector<double, uint16_t>(source, destination, count, [](auto* from, auto* to) {
    const Floats first = Float64Codec::read_nearest(from);
    const Floats second = Float64Codec::read_nearest(from + kLanes<float>);
    const Words raised[] = {(Words)first + 0x8000, (Words)second + 0x8000};
    const bool has_tie = Lanes<Floats>::any_lane((raised[0] << 16 == 0) | (raised[1] << 16 == 0));
    if (!has_tie && !any_nan(first, second)) [[likely]]
      return store(to, halves_of<1>(raised[0], raised[1]));
    BFloat16Codec::write<Float64Codec>(to, Float64Codec::read(from),
                                       Float64Codec::read(from + kLanes<float>));
  });
}

template <class Codec>
void integer_to_int32(const void* source, void* destination, int64_t count) {
  each_vector<typename Codec::Stored, int32_t, kLanes<float>>(
      source, destination, count,
      [](auto* from, auto* to) { store(to, Codec::read_integers(from)); });
}

template <class Unsigned>
void wrap_int32(const void* source, void* destination, int64_t count) {
  each_vector<int32_t, typename Unsigned::Stored>(
      source, destination, count, [](auto* from, auto* to) {
        Unsigned::write_clamped(to, load<Ints>(from) & Unsigned::kHighest,
                                load<Ints>(from + kLanes<float>) & Unsigned::kHighest);
      });
}

// kLanes<float> values.
template <class Integer, class Real>
PLANISH_INLINE Ints read_truncated(const Real* source) {
  if constexpr (sizeof(Real) == 4) {
    return truncate<Integer>(load<Floats>(source));
  } else {
    return truncate<Integer>(load<Doubles>(source), load<Doubles>(source + kLanes<double>));
  }
}

template <class Codec>
void integer_from_float64(const void* source, void* destination, int64_t count) {
  using Stored = typename Codec::Stored;
  each_vector<double, Stored>(source, destination, count, [](auto* from, auto* to) {
    Codec::write_clamped(to, read_truncated<Stored>(from),
                         read_truncated<Stored>(from + kLanes<float>));
  });
}

// For uint32 and the 64-bit types, whose largest values the floats may not hold.
template <class Real, class Wide>
PLANISH_INLINE void truncate_widely(const Real* source, Wide* destination) {
  constexpr int lanes = std::min(kLanes<Real>, kLanes<Wide>);
  using Reals = Vec<Real, lanes>;
  using Results = Vec<Wide, lanes>;
  using Limits = std::numeric_limits<Wide>;
  constexpr auto beyond = static_cast<Real>(Wide{1} << (Limits::digits - 1)) * 2;
  constexpr auto lowest = static_cast<Real>(Limits::min());
  PLANISH_UNROLL
  for (int at = 0; at < kLanes<float>; at += lanes) {
    const auto values = load<Reals>(source + at);
    const Reals inside =
        values >= lowest ? (values < beyond ? values : 0) : (values < 0 ? lowest : Reals{});
    const auto is_beyond = __builtin_convertvector(values >= beyond, Results);
    store(destination + at, __builtin_convertvector(inside, Results) | (is_beyond & Limits::max()));
  }
}

// Most values fit in int32, to which every instruction set converts whole vectors.
template <class Real, class Wide>
void wide_integer_from(const void* source, void* destination, int64_t count) {
  each_vector<Real, Wide, kLanes<float>>(source, destination, count, [](auto* from, auto* to) {
    Ints small = read_truncated<int32_t>(from);
    if (Lanes<Floats>::any_lane((Words)small - INT32_MAX < 2)) return truncate_widely(from, to);
    if constexpr (std::is_unsigned_v<Wide>) small = small < 0 ? 0 : small;
    for (int lane = 0; lane < kLanes<float>; ++lane) to[lane] = small[lane];
  });
}

template <class Wide>
void integer_to_odd_float32(const void* source, void* destination, int64_t count) {
  each_vector<Wide, float, kLanes<Wide>>(source, destination, count, [](auto* from, auto* to) {
    store(to, read_rounded_to_odd(from));
  });
}

// `Width` is that of a number, or of one part of a complex one.
template <int Width, int Parts = 1>
void swap_bytes(const void* source, void* destination, int64_t count) {
  each_vector<char, char, kVectorBytes>(
      source, destination, count * Width * Parts, [](auto* from, auto* to) {
        const auto bytes = load<Vec<uint8_t>>(from);
        store(to, shuffle(bytes, bytes, [](int byte) { return byte ^ (Width - 1); }));
      });
}

inline void low_nibble(const void* source, void* destination, int64_t count) {
  each_element<uint8_t, uint8_t>(source, destination, count,
                                 [](uint8_t byte) { return byte & 15; });
}

inline void saturate_e5m2(const void* source, void* destination, int64_t count) {
  each_element<uint8_t, uint8_t>(source, destination, count, [](uint8_t code) {
    return static_cast<uint8_t>(code - ((code & 0x7f) == 0x7c ? 1 : 0));
  });
}

// `Mask` leaves out sign bits, and what lies above a packed value.
template <class Word, Word Mask = static_cast<Word>(-1)>
void is_not_zero(const void* source, void* destination, int64_t count) {
  each_element<Word, uint8_t>(source, destination, count,
                              [](Word bits) { return (bits & Mask) != 0; });
}

inline void complex128_is_not_zero(const void* source, void* destination, int64_t count) {
  using Parts = std::array<uint64_t, 2>;
  each_element<Parts, uint8_t>(source, destination, count,
                               [](Parts parts) { return (parts[0] | parts[1]) << 1 != 0; });
}

template <class Part>
void real_part(const void* source, void* destination, int64_t count) {
  each_element<Part, Part, 2>(source, destination, count, [](Part real) { return real; });
}

template <class Real, class Part = Real>
void add_zero_imaginary(const void* source, void* destination, int64_t count) {
  const auto* from = static_cast<const Real*>(source);
  auto* to = static_cast<Part*>(destination);
  for (int64_t index = 0; index < (count & -kCastUnroll); ++index) {
    to[2 * index] = load<Real>(from + index);
    to[2 * index + 1] = 0;
  }
}

// numpy takes any byte but 0 as true.
struct Flag {
  uint8_t byte;

  operator uint8_t() const { return byte != 0 ? 1 : 0; }  // NOLINT(google-explicit-constructor)
};

}  // namespace planish::cpu::PLANISH_ISA
