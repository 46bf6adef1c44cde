#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "planish/export.h"

namespace planish {

enum class DType : uint8_t {
  float64,
  float32,
  float16,
  bfloat16,
  float8_e4m3fn,
  float8_e5m2,
  float4_e2m1fn,
  int64,
  int32,
  int16,
  int8,
  int4,
  uint64,
  uint32,
  uint16,
  uint8,
  uint4,
  complex128,
  complex64,
  bool_,
  bit,
  float8_e8m0fnu,  // only for the scales of MX blocks
};

inline constexpr int kDTypeCount = static_cast<int>(DType::float8_e8m0fnu) + 1;

enum class DTypeKind : uint8_t { floating, signed_integer, unsigned_integer, complex, boolean };

namespace detail {

struct DTypeFacts {
  DType dtype;
  DTypeKind kind;
  uint8_t bits;
  std::string_view name;
};

// Indexed by DType, which names.cpp checks.
inline constexpr DTypeFacts kDTypes[kDTypeCount] = {
    {DType::float64, DTypeKind::floating, 64, "float64"},
    {DType::float32, DTypeKind::floating, 32, "float32"},
    {DType::float16, DTypeKind::floating, 16, "float16"},
    {DType::bfloat16, DTypeKind::floating, 16, "bfloat16"},
    {DType::float8_e4m3fn, DTypeKind::floating, 8, "float8_e4m3fn"},
    {DType::float8_e5m2, DTypeKind::floating, 8, "float8_e5m2"},
    {DType::float4_e2m1fn, DTypeKind::floating, 4, "float4_e2m1fn"},
    {DType::int64, DTypeKind::signed_integer, 64, "int64"},
    {DType::int32, DTypeKind::signed_integer, 32, "int32"},
    {DType::int16, DTypeKind::signed_integer, 16, "int16"},
    {DType::int8, DTypeKind::signed_integer, 8, "int8"},
    {DType::int4, DTypeKind::signed_integer, 4, "int4"},
    {DType::uint64, DTypeKind::unsigned_integer, 64, "uint64"},
    {DType::uint32, DTypeKind::unsigned_integer, 32, "uint32"},
    {DType::uint16, DTypeKind::unsigned_integer, 16, "uint16"},
    {DType::uint8, DTypeKind::unsigned_integer, 8, "uint8"},
    {DType::uint4, DTypeKind::unsigned_integer, 4, "uint4"},
    {DType::complex128, DTypeKind::complex, 128, "complex128"},
    {DType::complex64, DTypeKind::complex, 64, "complex64"},
    {DType::bool_, DTypeKind::boolean, 8, "bool"},
    {DType::bit, DTypeKind::boolean, 1, "bit"},
    {DType::float8_e8m0fnu, DTypeKind::floating, 8, "float8_e8m0fnu"},
};

consteval DType dtype_with(DTypeKind kind, size_t bytes) {
  const DTypeFacts* facts = kDTypes;
  while (facts->kind != kind || facts->bits != 8 * bytes) ++facts;
  return facts->dtype;
}

}  // namespace detail

constexpr DTypeKind kind_of(DType dtype) { return detail::kDTypes[static_cast<int>(dtype)].kind; }

// Storage width of one element. Types under 8 bits are packed densely, low bits first.
constexpr int bits_of(DType dtype) { return detail::kDTypes[static_cast<int>(dtype)].bits; }

constexpr bool is_packed(DType dtype) { return bits_of(dtype) < 8; }

// Apple's GPUs have no float64, so these types stay on `cpu`.
constexpr bool is_double_precision(DType dtype) {
  return dtype == DType::float64 || dtype == DType::complex128;
}

// In bytes.
constexpr int alignment_of(DType dtype) {
  return (bits_of(dtype) / (kind_of(dtype) == DTypeKind::complex ? 2 : 1) + 7) / 8;
}

// For bool, float, double, the integers and std::complex.
template <class T>
constexpr DType dtype_of() {
  using enum DTypeKind;
  constexpr bool is_complex = requires(T value) { value.imag(); };
  static_assert(is_complex || std::is_arithmetic_v<T>);
  if constexpr (std::is_same_v<T, bool>) return DType::bool_;
  constexpr DTypeKind integer = std::is_signed_v<T> ? signed_integer : unsigned_integer;
  return detail::dtype_with(is_complex              ? complex
                            : std::is_integral_v<T> ? integer
                                                    : floating,
                            sizeof(T));
}

// The name that numpy or ml_dtypes uses.
PLANISH_API std::string_view name_of(DType dtype);
PLANISH_API std::optional<DType> dtype_named(std::string_view name);

}  // namespace planish
