// The steps of casts. Those that are one C++ conversion are plain loops, left to the vectoriser.
#include "cpu/elements/cast.h"
#include "cpu/elements/codecs.h"

namespace planish::cpu::PLANISH_ISA {
namespace {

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
  for (int64_t index = 0; index < (count & -kStepGranule); ++index) {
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

void low_nibble(const void* source, void* destination, int64_t count) {
  each_element<uint8_t, uint8_t>(source, destination, count,
                                 [](uint8_t byte) { return byte & 15; });
}

void saturate_e5m2(const void* source, void* destination, int64_t count) {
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

void complex128_is_not_zero(const void* source, void* destination, int64_t count) {
  using Parts = std::array<uint64_t, 2>;
  each_element<Parts, uint8_t>(source, destination, count,
                               [](Parts parts) { return (parts[0] | parts[1]) << 1 != 0; });
}

template <class Part>
void real_part(const void* source, void* destination, int64_t count) {
  each_element<Part, Part, 2>(source, destination, count, [](Part real) { return real; });
}

template <class Part>
void add_zero_imaginary(const void* source, void* destination, int64_t count) {
  const auto* from = static_cast<const Part*>(source);
  auto* to = static_cast<Part*>(destination);
  for (int64_t index = 0; index < (count & -kStepGranule); ++index) {
    to[2 * index] = load<Part>(from + index);
    to[2 * index + 1] = 0;
  }
}

using Int32Codec = IntegerCodec<int32_t>;

template <class Codec>
constexpr void add_codec(CastKernels& table, DType dtype) {
  table.to_float32[dtype] = through_float32<Codec, Float32Codec>;
  table.from_float32[dtype] = through_float32<Float32Codec, Codec>;
}

template <class Stored, int Width = 8 * sizeof(Stored)>
constexpr void add_small_integer(CastKernels& table, DType dtype) {
  using Codec = IntegerCodec<Stored, Width>;
  using Unsigned = IntegerCodec<std::make_unsigned_t<Stored>, Width>;
  add_codec<Codec>(table, dtype);
  table.to_int32[dtype] = integer_to_int32<Codec>;
  table.from_int32[dtype] = wrap_int32<Unsigned>;
  table.from_float64[dtype] = integer_from_float64<Codec>;
  table.to_bool[dtype] = is_not_zero<typename Unsigned::Stored, Unsigned::kHighest>;
}

template <class Wide>
constexpr void add_wide_integer(CastKernels& table, DType dtype) {
  table.to_odd_float32[dtype] = integer_to_odd_float32<Wide>;
  table.to_float64[dtype] = plain<Wide, double>;
  table.to_bool[dtype] = is_not_zero<std::make_unsigned_t<Wide>>;
  if constexpr (std::is_same_v<Wide, int32_t>) {
    add_codec<Int32Codec>(table, dtype);
    table.from_float64[dtype] = integer_from_float64<Int32Codec>;
  } else {
    table.to_float32[dtype] = plain<Wide, float>;
    table.from_float32[dtype] = wide_integer_from<float, Wide>;
    table.from_float64[dtype] = wide_integer_from<double, Wide>;
  }
  if constexpr (sizeof(Wide) == 8) {
    table.to_int32[dtype] = plain<uint64_t, uint32_t>;
    table.from_int32[dtype] = plain<int32_t, int64_t>;
  }
}

template <class Format>
constexpr void add_byte_float(CastKernels& table, DType dtype) {
  add_codec<ByteFloatCodec<Format>>(table, dtype);
  table.from_float32_unsaturated[dtype] =
      through_float32<Float32Codec, ByteFloatCodec<Format, false>>;
  table.to_bool[dtype] = is_not_zero<uint8_t, Format::Layout::magnitude_mask()>;
}

template <class Codec>
constexpr void add_half_float(CastKernels& table, DType dtype) {
  add_codec<Codec>(table, dtype);
  table.to_bool[dtype] = is_not_zero<uint16_t, 0x7fff>;
}

// Reading these sources costs less than a pass through a buffer would, so each has its own loop to
// each of the narrow floats, and if it is a 16-bit float, to the common wider types.
template <class Source, class SourceForBFloat16 = Source>
constexpr void add_shortcuts(CastKernels& table, DType source) {
  CastKernels::ByDType& to = table.shortcuts[static_cast<size_t>(source)];
  to[DType::float16] = through_float32<Source, Float16Codec>;
  to[DType::bfloat16] = through_float32<SourceForBFloat16, BFloat16Codec>;
  to[DType::float8_e4m3fn] = through_float32<Source, ByteFloatCodec<Float8E4M3Format>>;
  to[DType::float8_e5m2] = through_float32<Source, ByteFloatCodec<Float8E5M2Format>>;
  to[DType::float4_e2m1fn] = through_float32<Source, ByteFloatCodec<Float4E2M1Format>>;
  if constexpr (std::is_same_v<typename Source::Stored, uint16_t>) {
    to[DType::float64] = through_float32<Source, Float64Codec>;
    to[DType::int32] = through_float32<Source, Int32Codec>;
    to[DType::int16] = through_float32<Source, IntegerCodec<int16_t>>;
  }
}

// numpy takes any byte but 0 as true.
struct Flag {
  uint8_t byte;

  operator uint8_t() const { return byte != 0 ? 1 : 0; }  // NOLINT(google-explicit-constructor)
};

// A pass through int32 would slow these by a fifth or more.
template <class Small>
constexpr void add_from_small(CastKernels& table, DType source) {
  using enum DType;
  CastKernels::ByDType& to = table.shortcuts[static_cast<size_t>(source)];
  to[int64] = to[uint64] = plain<Small, int64_t>;
  if constexpr (sizeof(Small) == 1) to[int16] = to[uint16] = plain<Small, int16_t>;
  if constexpr (std::is_same_v<Small, Flag>) {
    to[int32] = to[uint32] = plain<Flag, int32_t>;
    to[int4] = to[uint4] = plain<Flag, uint8_t>;
  } else if constexpr (sizeof(Small) == 1) {
    to[int4] = to[uint4] = low_nibble;
  }
}

template <class Unsigned>
constexpr void add_to_small(CastKernels& table, std::array<DType, 2> sources) {
  using enum DType;
  for (const DType source : sources) {
    CastKernels::ByDType& to = table.shortcuts[static_cast<size_t>(source)];
    to[int8] = to[uint8] = plain<Unsigned, uint8_t>;
    if constexpr (sizeof(Unsigned) == 8) to[int16] = to[uint16] = plain<Unsigned, uint16_t>;
  }
}

constexpr CastKernels make_table() {
  using enum DType;
  CastKernels table{};
  add_small_integer<int16_t>(table, int16);
  add_small_integer<uint16_t>(table, uint16);
  add_small_integer<int8_t>(table, int8);
  add_small_integer<uint8_t>(table, uint8);
  add_small_integer<int8_t, 4>(table, int4);
  add_small_integer<uint8_t, 4>(table, uint4);
  add_wide_integer<int32_t>(table, int32);
  add_wide_integer<uint32_t>(table, uint32);
  add_wide_integer<int64_t>(table, int64);
  add_wide_integer<uint64_t>(table, uint64);
  table.uint32_to_64_bits = plain<uint32_t, uint64_t>;

  add_half_float<Float16Codec>(table, float16);
  add_half_float<BFloat16Codec>(table, bfloat16);
  add_byte_float<Float8E4M3Format>(table, float8_e4m3fn);
  add_byte_float<Float8E5M2Format>(table, float8_e5m2);
  add_byte_float<Float4E2M1Format>(table, float4_e2m1fn);
  table.saturate_e5m2 = saturate_e5m2;

  table.from_float32[float64] = plain<float, double>;
  table.to_float32[float64] = plain<double, float>;
  table.to_odd_float32[float64] = through_float32<Float64Codec, Float32Codec>;
  table.to_bool[float32] = is_not_zero<uint32_t, 0x7fffffff>;
  table.to_bool[float64] = is_not_zero<uint64_t, 0x7fffffffffffffff>;
  table.to_bool[bool_] = table.to_bool[bit] = is_not_zero<uint8_t>;

  table.to_bool[complex64] = is_not_zero<uint64_t, 0x7fffffff7fffffff>;
  table.to_bool[complex128] = complex128_is_not_zero;
  table.to_real[complex64] = real_part<uint32_t>;
  table.to_real[complex128] = real_part<uint64_t>;
  table.from_real[complex64] = add_zero_imaginary<uint32_t>;
  table.from_real[complex128] = add_zero_imaginary<uint64_t>;
  table.to_other_complex[complex64] = plain<float, double, 2>;
  table.to_other_complex[complex128] = plain<double, float, 2>;

  for (const DType dtype : {float16, bfloat16, int16, uint16})
    table.swap_bytes[dtype] = swap_bytes<2>;
  for (const DType dtype : {float32, int32, uint32}) table.swap_bytes[dtype] = swap_bytes<4>;
  for (const DType dtype : {float64, int64, uint64}) table.swap_bytes[dtype] = swap_bytes<8>;
  table.swap_bytes[complex64] = swap_bytes<4, 2>;
  table.swap_bytes[complex128] = swap_bytes<8, 2>;

  add_shortcuts<Float64Codec>(table, float64);
  add_shortcuts<Float16Codec>(table, float16);
  add_shortcuts<BFloat16Codec>(table, bfloat16);
  add_shortcuts<Int32Codec, OddInt32Codec>(table, int32);
  add_shortcuts<IntegerCodec<int16_t>>(table, int16);
  add_from_small<int8_t>(table, int8);
  add_from_small<uint8_t>(table, uint8);
  add_from_small<Flag>(table, bool_);
  table.shortcuts[static_cast<size_t>(bit)] = table.shortcuts[static_cast<size_t>(bool_)];
  add_from_small<int16_t>(table, int16);
  add_from_small<uint16_t>(table, uint16);
  add_to_small<uint16_t>(table, {int16, uint16});
  add_to_small<uint64_t>(table, {int64, uint64});
  return table;
}

constexpr CastKernels kTable = make_table();

}  // namespace
}  // namespace planish::cpu::PLANISH_ISA

template <>
const planish::cpu::CastKernels&
planish::cpu::kernels_for<planish::cpu::CastKernels, planish::cpu::PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kTable;
}
