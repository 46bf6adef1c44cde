// One element from any dtype to any other, through float32 or a 64-bit integer.
#pragma once

#include "common/formats.h"
#include "elements/packets.h"

namespace planish {

constexpr bool is_integer(uint type) {
  return family_of(type) == Family::signed_integer || family_of(type) == Family::unsigned_integer ||
         family_of(type) == Family::boolean;
}

PLANISH_INLINE ulong join_words(Code code) { return ulong(code.high) << 32 | code.low; }

// Extended to 64 bits.
PLANISH_INLINE Code read_integer(Code code, uint type) {
  if (family_of(type) == Family::boolean) return {uint(code.low != 0), 0};
  if (family_of(type) == Family::unsigned_integer || width_of(type) == 64) return code;
  const uint excess = 32 - width_of(type);
  const int value = int(code.low << excess) >> excess;
  return {uint(value), uint(value >> 31)};
}

PLANISH_INLINE Code wrap_integer(Code wide, uint type) {
  return {wide.low & low_mask(width_of(type)), width_of(type) == 64 ? wide.high : 0};
}

template <class Integer>
PLANISH_INLINE float integer_to_float(Integer value, bool is_signed, bool to_odd) {
  return float(to_odd ? shorten_for_float32<8 * sizeof(Integer)>(value, is_signed) : value);
}

// The GPU's own conversions are exact for every float16 number, but do as they please with NaNs.
PLANISH_INLINE float read_float16(uint code) {
  const float value = float(as_type<half>(ushort(code)));
  return value == value ? value : as_type<float>((code & 0x8000) << 16 | code << 13 | 0x7fc00000);
}

PLANISH_INLINE uint write_float16(float value) {
  const uint bits = as_type<uint>(value);
  return value == value ? uint(as_type<ushort>(half(value)))
                        : (bits >> 16 & 0x8000) | (bits >> 13 & 0x3ff) | 0x7e00;
}

template <class Format>
PLANISH_INLINE float read_byte_float(uint code) {
  const uint scaled = Format::as_scaled_float16(code) & 0xffff;
  if (!Format::Layout::has_nan()) return Format::unscale(float(as_type<half>(ushort(scaled))));
  const float value = read_float16(scaled);
  return value == value ? Format::unscale(value) : value;
}

// `to_odd` prepares a wide integer for a second rounding.
PLANISH_INLINE float read_float(Code code, uint type, bool to_odd = false) {
  switch (family_of(type)) {
    case Family::float32:
    case Family::complex: return as_type<float>(code.low);
    case Family::float16: return read_float16(code.low);
    case Family::bfloat16: return BFloat16Format::decode<float>(code.low);
    case Family::e4m3: return read_byte_float<Float8E4M3Format>(code.low);
    case Family::e5m2: return read_byte_float<Float8E5M2Format>(code.low);
    case Family::e2m1: return read_byte_float<Float4E2M1Format>(code.low);
    default: break;
  }
  const Code wide = read_integer(code, type);
  const bool is_signed = family_of(type) == Family::signed_integer;
  if (width_of(type) == 64) {
    return is_signed ? integer_to_float(long(join_words(wide)), true, to_odd)
                     : integer_to_float(join_words(wide), false, to_odd);
  }
  to_odd = to_odd && width_of(type) == 32;
  return is_signed ? integer_to_float(int(wide.low), true, to_odd)
                   : integer_to_float(wide.low, false, to_odd);
}

PLANISH_INLINE Code truncate_to_integer(float value, uint type) {
  const bool is_signed = family_of(type) == Family::signed_integer;
  const uint digits = width_of(type) - uint(is_signed);
  const float beyond = two_to_the<float>(int(digits));
  const float last_inside = as_type<float>(as_type<uint>(beyond) - 1);
  const float inside = clamp_for_integer(value, is_signed ? -beyond : 0.0f, last_inside);
  ulong bits = 0;
  if (width_of(type) == 64) {
    bits = is_signed ? ulong(long(inside)) : ulong(inside);
  } else {
    bits = is_signed ? uint(int(inside)) : uint(inside);
  }
  if (digits > 24 && value >= beyond) bits = ~ulong(0) >> (64 - digits);
  return wrap_integer({uint(bits), uint(bits >> 32)}, type);
}

PLANISH_INLINE Code write_float(float value, uint type, bool saturate) {
  switch (family_of(type)) {
    case Family::float32:
    case Family::complex: return {as_type<uint>(value), 0};
    case Family::float16: return {write_float16(value), 0};
    case Family::bfloat16: return {BFloat16Format::encode(value), 0};
    case Family::e4m3: return {Float8E4M3Format::encode(value, saturate), 0};
    case Family::e5m2: return {Float8E5M2Format::encode(value, saturate), 0};
    case Family::e2m1: return {Float4E2M1Format::encode(value), 0};
    default: return truncate_to_integer(value, type);
  }
}

// For arithmetic, where one NaN is as good as another.
PLANISH_INLINE float read_operand(Code code, uint type) {
  return family_of(type) == Family::float16 ? float(as_type<half>(ushort(code.low)))
                                            : read_float(code, type);
}

PLANISH_INLINE Code write_result(float value, uint type) {
  if (family_of(type) == Family::float16) return {as_type<ushort>(half(value)), 0};
  if (family_of(type) == Family::bfloat16) return {as_type<ushort>(bfloat(value)), 0};
  return write_float(value, type, false);
}

// On the bits, since a GPU takes a subnormal for zero.
PLANISH_INLINE bool is_not_zero(Code code, uint type) {
  if (is_integer(type)) return (code.low | code.high) != 0;
  const uint part_width = family_of(type) == Family::complex ? 32 : width_of(type);
  return ((code.low | code.high) & low_mask(part_width - 1)) != 0;
}

PLANISH_INLINE Code cast_element(Code code, uint source, uint destination, bool saturate) {
  if (source == destination) {
    const bool is_infinite = family_of(source) == Family::e5m2 && (code.low & 0x7f) == 0x7c;
    return {code.low - uint(saturate && is_infinite), code.high};
  }
  if (family_of(destination) == Family::boolean) return {uint(is_not_zero(code, source)), 0};
  if (is_integer(source) && is_integer(destination))
    return wrap_integer(read_integer(code, source), destination);
  if (family_of(source) == Family::float16 &&
      (width_of(destination) <= 8 || is_integer(destination))) {
    // These keep at most the sign of a NaN.
    const float value = read_operand(code, source);
    const bool has_nan = width_of(destination) == 8 && !is_integer(destination);
    return write_float(has_nan ? with_sign_of(value, as_type<float>(code.low << 16)) : value,
                       destination, saturate);
  }
  // An integer that float32 rounds overflows every narrower float but bfloat16.
  return write_float(read_float(code, source, family_of(destination) == Family::bfloat16),
                     destination, saturate);
}

}  // namespace planish
