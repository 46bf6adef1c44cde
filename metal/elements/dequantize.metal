// Each thread of a team reads the block's scale, and decodes its own packets.
#include <metal_stdlib>

#include "elements/block_teams.h"

struct Affine {
  float scale;
  float bias;
};

PLANISH_INLINE float read_scale(device const uchar* scales, long position) {
  const Code stored = load_element(scales, position, scale_bits());
  return kScaleType == 0 ? as_type<float>(mx_scale_bits(stored.low))
                         : read_float(stored, kScaleType);
}

// `count` bytes of a record, from a place that is a multiple of that.
PLANISH_INLINE Packet read_bytes(device const uchar* place, uint count) {
  const uint bits = count == 1 ? 8 : kPieceBits;
  return load_packet(place, 0, 1, count, {bits, count * 8 / bits, Access::strided});
}

PLANISH_INLINE float read_half(device const uchar* place) {
  return read_float16(read_bytes(place, 2).words[0]);
}

PLANISH_INLINE Affine read_record_scale(device const uchar* record, uint block) {
  device const uchar* scale = record + layout().scale_offset;
  if (kScaleType == 0) return {as_type<float>(half_mx_scale_bits(uint(*scale))), 0};
  const BlockMultiples multiples =
      multiples_of(layout().multiples, record + layout().multiples_offset, block);
  return {read_half(scale) * float(multiples.scale),
          has_bias(rule()) ? -(read_half(scale + 2) * float(multiples.minimum)) : 0};
}

// One code to a byte.
PLANISH_INLINE Packet read_plane(device const uchar* record, BitPlane plane, uint index) {
  Packet packet = read_bytes(record + byte_in(plane, index), kPacketLength);
  PLANISH_UNROLL
  for (uint word = 0; word < 2; ++word)
    packet.words[word] =
        (packet.words[word] >> shift_in(plane, index)) & low_mask(plane.bits) * 0x01010101;
  return packet;
}

PLANISH_INLINE Packet read_record_codes(device const uchar* record, uint index) {
  Packet packet = read_plane(record, layout().low, index);
  if (layout().high.bits > 0) {
    const Packet high = read_plane(record, layout().high, index);
    packet.words[0] |= high.words[0] << 4;
    packet.words[1] |= high.words[1] << 4;
  }
  return packet;
}

template <bool IsTiny>
PLANISH_INLINE Packet decode(Packet codes, Affine block) {
  Packet decoded = {};
  PLANISH_UNROLL
  for (uint index = 0; index < kPacketLength; ++index) {
    const Code stored = codes.get(index, has_records() ? 8 : width_of(kCodeType));
    float code = unscaled_value(rule(), read_float(stored, kCodeType));
    if (layout().zero != 0) code -= float(layout().zero);
    float value = IsTiny ? multiply_by_tiny(code, block.scale) : code * block.scale;
    // Only a product with a float32 scale is inexact, and would differ if it were fused with the
    // sum.
    if (has_bias(rule()) && scale_bits() == 32 && !IsTiny)
      value = rounded_product(code, block.scale);
    if (has_bias(rule())) value += block.bias;
    decoded.set(index, width_of(kValueType),
                IsTiny ? write_float(value, kValueType, false) : write_result(value, kValueType));
  }
  return decoded;
}

kernel void dequantize_blocks(device uchar* values [[buffer(0)]],
                              device const uchar* codes [[buffer(1)]],
                              device const uchar* scales [[buffer(2)]],
                              device const uchar* biases [[buffer(3)]],
                              constant BlockArguments& grid [[buffer(4)]],
                              uint group [[threadgroup_position_in_grid]],
                              uint thread_index [[thread_position_in_threadgroup]]) {
  const uint team = group * (kThreads / kTeam) + thread_index / kTeam;
  const uint member = thread_index % kTeam;
  if (team >= grid.block_count) return;
  const Block block = block_of(grid, team);
  device const uchar* record =
      codes + grid.codes_offset + long(ulong(block.first) / layout().values) * layout().bytes;
  Affine affine = {};
  if (has_records()) {
    affine = read_record_scale(record, uint(block.first) % layout().values / block.columns);
  } else {
    affine.scale = read_scale(scales, grid.scales_offset + block.index);
    if (has_bias(rule())) affine.bias = read_scale(biases, grid.biases_offset + block.index);
  }

  for (uint turn = 0; has_turn(block, member, turn); ++turn) {
    const Span span = span_of(grid, block, member + turn * kTeam);
    const Packet loaded = has_records()
                              ? read_record_codes(record, uint(span.position) % layout().values)
                              : load_packet(codes, grid.codes_offset + span.position, 1, span.count,
                                            shape_of(kCodeType));
    store_packet(
        values, grid.values_offset + span.position, 1, span.count, shape_of(kValueType),
        is_tiny(affine.scale) ? decode<true>(loaded, affine) : decode<false>(loaded, affine));
  }
}
