// A team reads its block once for the extremes and again, from the cache, to encode it.
//
// Records start at odd places, so a group builds its own in threadgroup memory and then copies
// them out together. There a thread has two packets, half a block apart, and so both halves of a
// byte.
#include <metal_stdlib>

#include "elements/block_teams.h"

enum : uint { kSimdWidth = 32 };

PLANISH_INLINE float value_in(Packet packet, uint index) {
  return read_float(packet.get(index, width_of(kValueType)), kValueType);
}

PLANISH_INLINE Packet load_values(device const uchar* values, constant BlockArguments& grid,
                                  Span span) {
  return load_packet(values, grid.values_offset + span.position, 1, span.count,
                     shape_of(kValueType));
}

// Of a team that is at most a SIMD-group.
PLANISH_INLINE uint team_maximum(uint bits) {
  PLANISH_UNROLL
  for (uint distance = 1; distance < kTeam && distance < kSimdWidth; distance *= 2)
    bits = metal::max(bits, metal::simd_shuffle_xor(bits, ushort(distance)));
  return bits;
}

PLANISH_INLINE Extremes<float> measure(device const uchar* values, constant BlockArguments& grid,
                                       Block block, uint member) {
  uint high = 0;
  uint inverted_low = 0;
  uint peak = 0;  // the first value of magnitude `high`
  uint peak_run = member;
  for (uint turn = 0; has_turn(block, member, turn); ++turn) {
    const uint packet = member + turn * kTeam;
    const uint high_before = high;
    const Packet loaded = load_values(values, grid, span_of(grid, block, packet));
    PLANISH_UNROLL
    for (uint index = 0; index < kPacketLength; ++index) {
      const float value = value_in(loaded, index);
      const uint key = has_bias(rule()) ? to_ordered(value) : to_bits(magnitude_of(value));
      if (key > high || turn + index == 0) peak = to_bits(value);
      high = metal::max(high, key);
      inverted_low = metal::max(inverted_low, ~key);
    }
    if (high > high_before) peak_run = packet;
  }
  const uint highest = team_maximum(high);
  if (has_bias(rule()))
    return {from_ordered<float>(~team_maximum(inverted_low)), from_ordered<float>(highest)};
  if (rule() != ScaleRule::gguf_q4) return {0, as_type<float>(highest)};
  const uint earliest_above_sign = team_maximum(high == highest ? ~peak_run << 1 | peak >> 31 : 0);
  return {0, as_type<float>(highest | earliest_above_sign << 31)};
}

// Applies a factor whose results neither overflow nor lose anything to flushed subnormals.
struct Quickly {
  float factor;
  float inverse;

  PLANISH_INLINE float operator()(float value) const {
    if (multiplies(rule())) return rounded_product(value, factor);
    const float estimate = value * inverse;
    if (kScaleType == 0) return estimate;  // a power of two
    // One correction gives the rounded quotient (Markstein), but not the sign of a zero.
    const float quotient = fused(fused(-estimate, factor, value), inverse, estimate);
    return is_integer(kCodeType) ? quotient : with_sign_of(quotient, estimate);
  }
};

struct Carefully {
  float factor;

  PLANISH_INLINE float operator()(float value) const {
    if (factor != factor) return value != value ? value : factor;
    if (!multiplies(rule()))
      return is_tiny(factor) ? enlarge(value) / enlarge(factor) : value / factor;
    return magnitude_of(factor) > 1
               ? rounded_product(enlarge(value), factor * two_to_the<float>(-64))
               : rounded_product(value, factor);
  }
};

template <class Scaled>
PLANISH_INLINE Packet encode_with(Packet loaded, float bias, Scaled scaled) {
  Packet codes = {};
  PLANISH_UNROLL
  for (uint index = 0; index < kPacketLength; ++index) {
    const float value = value_in(loaded, index);
    const Code code =
        rule() == ScaleRule::gguf_mx
            ? Code{gguf_mx_code(value, scaled), 0}
            : write_float(uncast_code(rule(), is_integer(kCodeType), value, bias, scaled),
                          kCodeType, true);
    codes.set(index, has_records() ? 8 : width_of(kCodeType), code);
  }
  return codes;
}

PLANISH_INLINE Packet encode(Packet loaded, Scaling<float> scaling) {
  const float factor = scaling.factor;
  if (!is_tiny(factor) && magnitude_of(factor) < two_to_the<float>(64))
    return encode_with(loaded, scaling.bias, Quickly{factor, 1 / factor});
  return encode_with(loaded, scaling.bias, Carefully{factor});
}

PLANISH_INLINE Code stored_scale(float scale) {
  return kScaleType == 0 ? Code{to_bits(scale) >> 23, 0} : write_float(scale, kScaleType, false);
}

PLANISH_INLINE void put_bytes(threadgroup uchar* place, Packet packet, uint count) {
  PLANISH_UNROLL
  for (uint index = 0; index < count; ++index) place[index] = uchar(packet.get(index, 8).low);
}

PLANISH_INLINE void build_record(threadgroup uchar* record, device const uchar* values,
                                 constant BlockArguments& grid, Block block, uint member,
                                 Scaling<float> scaling) {
  const Packet scale = {{stored_scale(scaling.scale).low, 0, 0, 0}};
  if (member == 0) put_bytes(record + layout().scale_offset, scale, scale_bits() / 8);
  Packet first = encode(load_values(values, grid, span_of(grid, block, member)), scaling);
  const Packet second =
      encode(load_values(values, grid, span_of(grid, block, member + kTeam)), scaling);
  threadgroup uchar* codes = record + layout().low.offset + member * kPacketLength;
  if (layout().low.bits == 8) {
    put_bytes(codes + kTeam * kPacketLength, second, kPacketLength);
  } else {
    first.words[0] |= second.words[0] << 4;
    first.words[1] |= second.words[1] << 4;
  }
  put_bytes(codes, first, kPacketLength);
}

PLANISH_INLINE void copy_records(threadgroup const uint* built, device uchar* codes,
                                 constant BlockArguments& grid, uint group, uint member) {
  const uint first = group * (kThreads / kTeam);
  const uint bytes = metal::min(kThreads / kTeam, grid.block_count - first) * layout().bytes;
  device uchar* target = codes + grid.codes_offset + (grid.first_block + first) * layout().bytes;
  const uint words = kPieceBits == 32 ? bytes / 4 : 0;
  for (uint word = member; word < words; word += kThreads)
    ((device uint*)target)[word] = built[word];
  for (uint byte = 4 * words + member; byte < bytes; byte += kThreads)
    target[byte] = ((threadgroup const uchar*)built)[byte];
}

kernel void quantize_blocks(device const uchar* values [[buffer(0)]],
                            device uchar* codes [[buffer(1)]], device uchar* scales [[buffer(2)]],
                            device uchar* biases [[buffer(3)]],
                            constant BlockArguments& grid [[buffer(4)]],
                            uint group [[threadgroup_position_in_grid]],
                            uint thread_index [[thread_position_in_threadgroup]]) {
  threadgroup uint shared_words[kMostRecordBytes / 4];
  const uint team = thread_index / kTeam;
  const uint member = thread_index % kTeam;
  const Block block = block_of(grid, group * (kThreads / kTeam) + team);
  const bool writes = group * (kThreads / kTeam) + team < grid.block_count;

  device float* measured = (device float*)biases + grid.biases_offset + block.index;
  const bool is_measured = block_pass() == BlockPass::encode;
  Extremes<float> extremes =
      is_measured ? Extremes<float>{0, *measured} : measure(values, grid, block, member);
  if (kTeam > kSimdWidth && !is_measured) {  // and so the whole group
    uint largest = to_bits(extremes.high);
    if (member % kSimdWidth == 0) shared_words[member / kSimdWidth] = largest;
    metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
    for (uint simd = 0; simd < kTeam / kSimdWidth; ++simd)
      largest = metal::max(largest, shared_words[simd]);
    extremes.high = as_type<float>(largest);
  }
  if (block_pass() == BlockPass::measure) {
    if (writes && member == 0) *measured = extremes.high;
    return;
  }
  const ScaleLimits limits = grid.limits;
  const Scaling<float> scaling = scaling_of(rule(), extremes, limits);

  if (has_records()) {
    threadgroup uchar* record = (threadgroup uchar*)shared_words + team * layout().bytes;
    build_record(record, values, grid, block, member, scaling);
    metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
    return copy_records(shared_words, codes, grid, group, thread_index);
  }
  if (!writes) return;
  if (member == 0) {
    store_element(scales, grid.scales_offset + block.index, scale_bits(),
                  stored_scale(scaling.scale));
    if (has_bias(rule()))
      store_element(biases, grid.biases_offset + block.index, scale_bits(),
                    stored_scale(scaling.bias));
  }
  for (uint turn = 0; has_turn(block, member, turn); ++turn) {
    const Span span = span_of(grid, block, member + turn * kTeam);
    store_packet(codes, grid.codes_offset + span.position, 1, span.count, shape_of(kCodeType),
                 encode(load_values(values, grid, span), scaling));
  }
}
