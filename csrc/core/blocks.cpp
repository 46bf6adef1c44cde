#include "core/blocks.h"

#include <bit>
#include <cmath>

#include "common/formats.h"

namespace planish {
namespace {

template <class Format>
constexpr float kLargest = std::bit_cast<float>(Format::Layout::largest_bits());

float top_code(DType codes) {
  switch (codes) {
    case DType::float8_e4m3fn: return kLargest<Float8E4M3Format>;
    case DType::float8_e5m2: return kLargest<Float8E5M2Format>;
    case DType::float4_e2m1fn: return kLargest<Float4E2M1Format>;
    default: {
      const int digits = bits_of(codes) - (kind_of(codes) == DTypeKind::signed_integer ? 1 : 0);
      return static_cast<float>((1 << digits) - 1);
    }
  }
}

template <class Format>
constexpr ScaleLimits narrow_scales() {
  using Layout = Format::Layout;
  constexpr uint32_t normal = Layout::rebias() + (1U << 23);
  return {.dropped = (1U << Layout::dropped_bits()) - 1,
          .smallest = normal - ((23U - Layout::dropped_bits()) << 23),
          .normal = normal,
          .largest = Layout::largest_bits()};
}

ScaleLimits limits_of_scales(DType scales) {
  switch (scales) {
    case DType::float16: return narrow_scales<Float16Format>();
    case DType::float8_e4m3fn: return narrow_scales<Float8E4M3Format>();
    case DType::float8_e5m2: return narrow_scales<Float8E5M2Format>();
    case DType::bfloat16: return {.dropped = 0xffff, .smallest = 0x10000, .largest = 0x7f7f0000};
    default: return {.smallest = 1, .largest = 0x7f7fffff};
  }
}

}  // namespace

ScaleLimits limits_of(const BlockFormat& format) {
  ScaleLimits limits = limits_of_scales(format.scales);
  limits.top_code = top_code(format.codes);
  limits.top_exponent = std::ilogb(limits.top_code);
  return limits;
}

}  // namespace planish
