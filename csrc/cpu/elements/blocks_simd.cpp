#include "cpu/elements/blocks.h"
#include "cpu/elements/codecs.h"

namespace planish::cpu::PLANISH_ISA {
namespace {

constexpr int kWidth = kLanes<float>;

template <auto Value>
using Constant = std::integral_constant<decltype(Value), Value>;

// Calls body(Constant<V>) for the V that `value` is.
template <auto... Values, class Body>
PLANISH_INLINE void with_constant(auto value, const Body& body) {
  ((value == Values ? body(Constant<Values>{}) : void()), ...);
}

// Combines neighbouring lanes of `Count` vectors, in order, until they fill one. It takes three
// instructions a vector, where reducing each by itself would take eight.
template <int Count, class Leaf, class Combine>
PLANISH_INLINE Words fold(int first, const Leaf& leaf, const Combine& combine) {
  if constexpr (Count == 1) {
    return leaf(first);
  } else {
    Words evens = fold<Count / 2>(first, leaf, combine);
    Words odds = fold<Count / 2>(first + Count / 2, leaf, combine);
    unzip<1, kWidth>(evens, odds);
    return combine(evens, odds);
  }
}

// One lane for each of kWidth blocks, for a `combine` whose order does not matter.
template <int Block, class Key, class Combine>
PLANISH_INLINE Words reduce(const float* values, const Key& key, const Combine& combine) {
  const auto leaf = [&](int block) __attribute__((always_inline)) {
    Words result = key(load<Floats>(values + block * Block));
    PLANISH_UNROLL
    for (int at = kWidth; at < Block; at += kWidth)
      result = combine(result, key(load<Floats>(values + block * Block + at)));
    return result;
  };
  return fold<kWidth>(0, leaf, combine);
}

constexpr auto kGreater = [](Words a, Words b) { return a > b ? a : b; };
constexpr auto kLesser = [](Words a, Words b) { return a < b ? a : b; };

template <int Block>
void measure_magnitudes(const float* values, int64_t blocks, float* highs) {
  const auto magnitude = [](Floats value) { return to_bits(magnitude_of(value)); };
  for (int64_t at = 0; at < blocks; at += kWidth)
    store(highs + at, reduce<Block>(values + at * Block, magnitude, kGreater));
}

template <int Block>
void measure_ranges(const float* values, int64_t blocks, float* lows, float* highs) {
  const auto ordered = [](Floats value) { return to_ordered(value); };
  for (int64_t at = 0; at < blocks; at += kWidth) {
    const Words low = reduce<Block>(values + at * Block, ordered, kLesser);
    const Words high = reduce<Block>(values + at * Block, ordered, kGreater);
    store(lows + at, from_ordered<Floats>(low));
    store(highs + at, from_ordered<Floats>(high));
  }
}

template <int Block>
void measure_peaks(const float* values, int64_t blocks, float* highs) {
  // With the sign rotated to the lowest bit, a later value wins only by its magnitude.
  const auto first_largest = [](Words first, Words later) {
    return later > (first | 1) ? later : first;
  };
  for (int64_t at = 0; at < blocks; at += kWidth) {
    const auto leaf = [&](int vector) __attribute__((always_inline)) {
      const auto bits = load<Words>(values + at * Block + vector * kWidth);
      return bits << 1 | bits >> 31;
    };
    const Words peaks = fold<Block>(0, leaf, first_largest);
    store(highs + at, peaks >> 1 | peaks << 31);
  }
}

void measure(ScaleRule rule, const float* values, int64_t blocks, int64_t block, float* lows,
             float* highs) {
  if (rule == ScaleRule::affine) return measure_ranges<64>(values, blocks, lows, highs);
  if (rule == ScaleRule::gguf_q4) return measure_peaks<32>(values, blocks, highs);
  with_constant<16, 32, 64>(
      block, [&](auto length) { measure_magnitudes<length>(values, blocks, highs); });
}

void choose_scales(ScaleRule rule, const ScaleLimits& limits, int64_t blocks, float* lows,
                   float* highs, float* scales) {
  for (int64_t at = 0; at < blocks; at += kWidth) {
    const Extremes<Floats> extremes{has_bias(rule) ? load<Floats>(lows + at) : Floats{},
                                    load<Floats>(highs + at)};
    const Scaling<Floats> scaling = scaling_of(rule, extremes, limits);
    store(lows + at, scaling.bias);
    store(highs + at, scaling.factor);
    store(scales + at, scaling.scale);
  }
}

PLANISH_INLINE Floats numbers_at(const float* numbers, int64_t at, int shift) {
  return shift == 0 ? load<Floats>(numbers + at) : splat<Floats>(numbers[at >> shift]);
}

// Calls body(codec) with the codec of some codes that have no bias.
template <class Body>
PLANISH_INLINE void with_codec(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::float8_e4m3fn: return body(ByteFloatCodec<Float8E4M3Format>{});
    case DType::float8_e5m2: return body(ByteFloatCodec<Float8E5M2Format>{});
    case DType::float4_e2m1fn: return body(ByteFloatCodec<Float4E2M1Format>{});
    case DType::int4: return body(IntegerCodec<int8_t, 4>{});
    default: return body(IntegerCodec<int8_t>{});
  }
}

using Uint4Codec = IntegerCodec<uint8_t, 4>;
using Uint8Codec = IntegerCodec<uint8_t>;
using E2M1Codec = ByteFloatCodec<Float4E2M1Format>;

template <ScaleRule Rule, class Codec>
void encode_as(const float* values, int64_t count, const RunScales scales, uint8_t* codes) {
  const auto code = [&](int64_t at) __attribute__((always_inline)) {
    const Floats factor = numbers_at(scales.factors, at, scales.shift);
    const Floats bias = has_bias(Rule) ? numbers_at(scales.biases, at, scales.shift) : Floats{};
    const auto scaled = [&](Floats value) __attribute__((always_inline)) {
      return multiplies(Rule) ? keep_in_register(value * factor) : value / factor;
    };
    constexpr bool is_integer = requires { Codec::kHighest; };
    if constexpr (Rule == ScaleRule::gguf_mx) {
      return (Ints)gguf_mx_code(load<Floats>(values + at), scaled);
    } else {
      return uncast_code(Rule, is_integer, load<Floats>(values + at), bias, scaled);
    }
  };
  auto* stored = reinterpret_cast<Codec::Stored*>(codes);
  for (int64_t at = 0; at < count; at += 2 * kWidth) {
    if constexpr (Rule == ScaleRule::gguf_mx) {
      Codec::write_clamped(stored + at, code(at), code(at + kWidth));
    } else {
      Codec::template write<Float32Codec>(stored + at, code(at), code(at + kWidth));
    }
  }
}

void encode(ScaleRule rule, DType dtype, const float* values, int64_t count,
            const RunScales& scales, uint8_t* codes) {
  using enum ScaleRule;
  if (rule == gguf_q8)
    return encode_as<gguf_q8, IntegerCodec<int8_t>>(values, count, scales, codes);
  if (rule == gguf_q4) return encode_as<gguf_q4, Uint4Codec>(values, count, scales, codes);
  if (rule == gguf_mx) return encode_as<gguf_mx, Uint8Codec>(values, count, scales, codes);
  if (dtype == DType::uint4) return encode_as<affine, Uint4Codec>(values, count, scales, codes);
  if (dtype == DType::uint8) return encode_as<affine, Uint8Codec>(values, count, scales, codes);
  // The other rules differ only in their scales.
  with_codec(dtype,
             [&]<class Codec>(Codec) { encode_as<fit, Codec>(values, count, scales, codes); });
}

template <ScaleRule Rule, class Codec>
void decode_as(const uint8_t* codes, int64_t count, const RunScales scales, float* values) {
  const auto* stored = reinterpret_cast<const Codec::Stored*>(codes);
  for (int64_t at = 0; at < count; at += kWidth) {
    Floats value = unscaled_value(Rule, Codec::read(stored + at)) *
                   numbers_at(scales.factors, at, scales.shift);
    if (has_bias(Rule))
      value = keep_in_register(value) + numbers_at(scales.biases, at, scales.shift);
    store(values + at, value);
  }
}

void decode(ScaleRule rule, DType dtype, const uint8_t* codes, int64_t count,
            const RunScales& scales, float* values) {
  using enum ScaleRule;
  if (rule == gguf_mx) return decode_as<gguf_mx, E2M1Codec>(codes, count, scales, values);
  if (rule == affine) return decode_as<affine, Uint8Codec>(codes, count, scales, values);
  with_codec(dtype,
             [&]<class Codec>(Codec) { decode_as<fit, Codec>(codes, count, scales, values); });
}

// No plane's span is shorter.
using Bytes = Vec<uint8_t, 16>;

constexpr int scale_bytes(Record record) { return record == Record::mxfp4 ? 1 : 2; }

template <Record Kind>
void pack_as(const uint8_t* codes, const std::byte* scales, int64_t count, uint8_t* records) {
  constexpr RecordLayout layout = layout_of(Kind);
  for (int64_t index = 0; index < count; ++index, codes += layout.values, records += layout.bytes) {
    std::memcpy(records + layout.scale_offset, scales + index * scale_bytes(Kind),
                scale_bytes(Kind));
    if constexpr (layout.low.bits == 8) {
      std::memcpy(records + layout.low.offset, codes, layout.values);
    } else {
      using Pairs = Vec<uint16_t, 8>;  // x86 cannot shift bytes
      store(records + layout.low.offset, load<Pairs>(codes) | load<Pairs>(codes + 16) << 4);
    }
  }
}

void pack(Record record, const uint8_t* codes, const std::byte* scales, int64_t count,
          uint8_t* records) {
  with_constant<Record::q8_0, Record::q4_0, Record::mxfp4>(
      record, [&](auto kind) { pack_as<kind>(codes, scales, count, records); });
}

PLANISH_INLINE Bytes read_plane(const uint8_t* record, BitPlane plane, uint32_t index) {
  const auto pairs = load<Vec<uint16_t, 8>>(record + byte_in(plane, index));
  return (Bytes)(pairs >> shift_in(plane, index)) & static_cast<uint8_t>((1 << plane.bits) - 1);
}

template <Record Kind>
void unpack_codes(const uint8_t* records, int64_t count, uint8_t* codes) {
  constexpr RecordLayout layout = layout_of(Kind);
  for (int64_t index = 0; index < count; ++index, codes += layout.values, records += layout.bytes) {
    PLANISH_UNROLL
    for (uint32_t at = 0; at < layout.values; at += sizeof(Bytes)) {
      Bytes code = read_plane(records, layout.low, at);
      if constexpr (layout.high.bits > 0)
        code |= (Bytes)((Vec<uint16_t, 8>)read_plane(records, layout.high, at) << 4);
      store(codes + at, code - static_cast<uint8_t>(layout.zero));
    }
  }
}

template <Record Kind>
void unpack_scales(const uint8_t* records, int64_t count, float* scales, float* biases) {
  constexpr RecordLayout layout = layout_of(Kind);
  constexpr bool has_minima = layout.multiples == Multiples::six_bit_pairs;
  constexpr uint32_t blocks = layout.multiples == Multiples::none ? 1 : has_minima ? 8 : 16;
  constexpr int64_t most = kRunValues / layout.values * blocks;
  uint16_t stored[2][most] = {};
  int32_t multiples[2][most];
  for (int64_t index = 0; index < count; ++index, records += layout.bytes) {
    const uint8_t* scale = records + layout.scale_offset;
    PLANISH_UNROLL
    for (uint32_t block = 0; block < blocks; ++block) {
      const int64_t at = index * blocks + block;
      stored[0][at] = scale_bytes(Kind) == 1 ? *scale : load<uint16_t>(scale);
      if (has_minima) stored[1][at] = load<uint16_t>(scale + 2);
      const BlockMultiples pair =
          multiples_of(layout.multiples, records + layout.multiples_offset, block);
      multiples[0][at] = pair.scale;
      multiples[1][at] = pair.minimum;
    }
  }
  for (int64_t at = 0; at < count * blocks; at += kWidth) {
    const auto product = [&](int which) {
      const Floats factor = load_float16(stored[which] + at);
      return blocks == 1 ? factor : factor * IntegerCodec<int32_t>::read(multiples[which] + at);
    };
    if constexpr (scale_bytes(Kind) == 1) {
      store(scales + at, half_mx_scale_bits(load_widened<uint16_t>(stored[0] + at)));
    } else {
      store(scales + at, product(0));
    }
    if constexpr (has_minima) store(biases + at, -product(1));
  }
}

void unpack(Record record, const uint8_t* records, int64_t count, uint8_t* codes, float* scales,
            float* biases) {
  using enum Record;
  with_constant<q8_0, q4_0, mxfp4, q4_k, q5_k, q6_k>(record, [&](auto kind) {
    unpack_scales<kind>(records, count, scales, biases);
    unpack_codes<kind>(records, count, codes);
  });
}

constexpr BlockKernels kTable = {measure, choose_scales, encode, decode, pack, unpack};

}  // namespace
}  // namespace planish::cpu::PLANISH_ISA

template <>
const planish::cpu::BlockKernels&
planish::cpu::kernels_for<planish::cpu::BlockKernels, planish::cpu::PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kTable;
}
