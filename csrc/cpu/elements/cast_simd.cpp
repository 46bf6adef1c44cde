// Which casts have a step of their own. Every type has one to and from float32, or its real part,
// and one to bool; integers have them with int32 too. The rest spare a pass through a buffer.
#include "cpu/elements/cast_steps.h"

namespace planish::cpu::PLANISH_ISA {
namespace {

using enum DType;
using Int32Codec = IntegerCodec<int32_t>;

class TableMaker {
  using DTypes = std::initializer_list<DType>;

  constexpr void add(DTypes sources, DTypes destinations, CastLoop step) {
    for (const DType source : sources) {
      for (const DType destination : destinations) {
        if (source != destination) table_.direct[source][destination] = step;
      }
    }
  }

  template <class Codec>
  constexpr void add_codec(DType dtype) {
    add({dtype}, {float32}, through_float32<Codec, Float32Codec>);
    add({float32}, {dtype}, through_float32<Float32Codec, Codec>);
  }

  template <class Stored, int Width = 8 * sizeof(Stored)>
  constexpr void add_small_integer(DType dtype) {
    using Codec = IntegerCodec<Stored, Width>;
    using Unsigned = IntegerCodec<std::make_unsigned_t<Stored>, Width>;
    add_codec<Codec>(dtype);
    add({dtype}, {int32}, integer_to_int32<Codec>);
    add({int32}, {dtype}, wrap_int32<Unsigned>);
    add({float64}, {dtype}, integer_from_float64<Codec>);
    add({dtype}, {bool_, bit}, is_not_zero<typename Unsigned::Stored, Unsigned::kHighest>);
    if constexpr (Width > 4) add({dtype}, {int64, uint64}, plain<Stored, int64_t>);
    if constexpr (Width == 8) add({dtype}, {int16, uint16}, plain<Stored, int16_t>);
    if constexpr (Width == 16) table_.swap_bytes[dtype] = swap_bytes<2>;
  }

  template <class Wide>
  constexpr void add_wide_integer(DType dtype) {
    table_.to_odd_float32[dtype] = integer_to_odd_float32<Wide>;
    table_.swap_bytes[dtype] = swap_bytes<sizeof(Wide)>;
    add({dtype}, {float64}, plain<Wide, double>);
    add({dtype}, {bool_, bit}, is_not_zero<std::make_unsigned_t<Wide>>);
    if constexpr (std::is_same_v<Wide, int32_t>) {
      add_codec<Int32Codec>(dtype);
      add({float64}, {dtype}, integer_from_float64<Int32Codec>);
    } else {
      add({dtype}, {float32}, plain<Wide, float>);
      add({float32}, {dtype}, wide_integer_from<float, Wide>);
      add({float64}, {dtype}, wide_integer_from<double, Wide>);
    }
  }

  constexpr void add_between_integers() {
    add({int32}, {int64, uint64}, plain<int32_t, int64_t>);
    add({uint32}, {int64, uint64}, plain<uint32_t, uint64_t>);
    add({int64, uint64}, {int32}, plain<uint64_t, uint32_t>);
    add({int64, uint64}, {int16, uint16}, plain<uint64_t, uint16_t>);
    add({int64, uint64}, {int8, uint8}, plain<uint64_t, uint8_t>);
    add({int16, uint16}, {int8, uint8}, plain<uint16_t, uint8_t>);
    add({int8, uint8}, {int4, uint4}, low_nibble);
    add({bool_, bit}, {int64, uint64}, plain<Flag, uint64_t>);
    add({bool_, bit}, {int32, uint32}, plain<Flag, uint32_t>);
    add({bool_, bit}, {int16, uint16}, plain<Flag, uint16_t>);
    add({bool_, bit}, {int8, uint8, int4, uint4, bool_, bit}, is_not_zero<uint8_t>);
  }

  // For the sources that cost less to read than a pass through a buffer would.
  template <class Source, CastLoop ToBFloat16 = through_float32<Source, BFloat16Codec>>
  constexpr void add_to_narrow_floats(DType source) {
    add({source}, {float16}, through_float32<Source, Float16Codec>);
    add({source}, {bfloat16}, ToBFloat16);
    add({source}, {float8_e4m3fn}, through_float32<Source, ByteFloatCodec<Float8E4M3Format>>);
    add({source}, {float8_e5m2}, through_float32<Source, ByteFloatCodec<Float8E5M2Format>>);
    add({source}, {float4_e2m1fn}, through_float32<Source, ByteFloatCodec<Float4E2M1Format>>);
  }

  template <class Codec>
  constexpr void add_half_float(DType dtype) {
    add_codec<Codec>(dtype);
    add_to_narrow_floats<Codec>(dtype);
    add({dtype}, {float64}, through_float32<Codec, Float64Codec>);
    add({dtype}, {int32}, through_float32<Codec, Int32Codec>);
    add({dtype}, {int16}, through_float32<Codec, IntegerCodec<int16_t>>);
    add({dtype}, {bool_, bit}, is_not_zero<uint16_t, 0x7fff>);
    table_.swap_bytes[dtype] = swap_bytes<2>;
  }

  template <class Format>
  constexpr void add_byte_float(DType dtype) {
    add_codec<ByteFloatCodec<Format>>(dtype);
    add({dtype}, {bool_, bit}, is_not_zero<uint8_t, Format::Layout::magnitude_mask()>);
    table_.from_float32_unsaturated[dtype] =
        through_float32<Float32Codec, ByteFloatCodec<Format, false>>;
  }

  constexpr void add_wide_floats() {
    add({float32}, {float64}, plain<float, double>);
    add({float64}, {float32}, plain<double, float>);
    table_.to_odd_float32[float64] = through_float32<Float64Codec, Float32Codec>;
    add({complex64}, {complex128}, plain<float, double, 2>);
    add({complex128}, {complex64}, plain<double, float, 2>);
    add({complex64}, {float32}, real_part<uint32_t>);
    add({complex128}, {float64}, real_part<uint64_t>);
    add({float32}, {complex64}, add_zero_imaginary<uint32_t>);
    add({float64}, {complex128}, add_zero_imaginary<uint64_t>);
    add({float32}, {complex128}, add_zero_imaginary<float, double>);
    add({int32}, {complex128}, add_zero_imaginary<int32_t, double>);

    add({float32}, {bool_, bit}, is_not_zero<uint32_t, 0x7fffffff>);
    add({float64}, {bool_, bit}, is_not_zero<uint64_t, 0x7fffffffffffffff>);
    add({complex64}, {bool_, bit}, is_not_zero<uint64_t, 0x7fffffff7fffffff>);
    add({complex128}, {bool_, bit}, complex128_is_not_zero);

    table_.swap_bytes[float32] = swap_bytes<4>;
    table_.swap_bytes[float64] = swap_bytes<8>;
    table_.swap_bytes[complex64] = swap_bytes<4, 2>;
    table_.swap_bytes[complex128] = swap_bytes<8, 2>;
  }

  CastKernels table_{};

 public:
  // Last, since Clang needs a template's body before a constant expression uses it.
  constexpr CastKernels make() {
    add_small_integer<int16_t>(int16);
    add_small_integer<uint16_t>(uint16);
    add_small_integer<int8_t>(int8);
    add_small_integer<uint8_t>(uint8);
    add_small_integer<int8_t, 4>(int4);
    add_small_integer<uint8_t, 4>(uint4);
    add_wide_integer<int32_t>(int32);
    add_wide_integer<uint32_t>(uint32);
    add_wide_integer<int64_t>(int64);
    add_wide_integer<uint64_t>(uint64);
    add_between_integers();

    add_half_float<Float16Codec>(float16);
    add_half_float<BFloat16Codec>(bfloat16);
    add_byte_float<Float8E4M3Format>(float8_e4m3fn);
    add_byte_float<Float8E5M2Format>(float8_e5m2);
    add_byte_float<Float4E2M1Format>(float4_e2m1fn);
    add_wide_floats();

    add_to_narrow_floats<Float64Codec, bfloat16_from_float64>(float64);
    add_to_narrow_floats<Int32Codec, through_float32<OddInt32Codec, BFloat16Codec>>(int32);
    add_to_narrow_floats<IntegerCodec<int16_t>>(int16);
    table_.direct[float8_e5m2][float8_e5m2] = saturate_e5m2;
    return table_;
  }
};

constexpr CastKernels kTable = TableMaker().make();

}  // namespace
}  // namespace planish::cpu::PLANISH_ISA

template <>
const planish::cpu::CastKernels&
planish::cpu::kernels_for<planish::cpu::CastKernels, planish::cpu::PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kTable;
}
