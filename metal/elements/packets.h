// A packet is a few neighbouring elements that one thread holds, packed as they are in memory, so
// that one vector load or store of up to 16 bytes moves them all.
//
// Widths, lengths and ways of access come from function constants, so every loop here unrolls and
// every branch on them folds away.
#pragma once

#include <metal_stdlib>

#include "common/element_arguments.h"

namespace planish {

// The bits of one element.
struct Code {
  uint low;
  uint high;
};

constexpr uint low_mask(uint bits) { return bits >= 32 ? ~0u : (1u << bits) - 1; }

struct Packet {
  uint words[kPacketBits / 32];

  PLANISH_INLINE Code get(uint index, uint bits) const {
    if (bits == 64) return {words[2 * index], words[2 * index + 1]};
    return {(words[index * bits / 32] >> (index * bits % 32)) & low_mask(bits), 0};
  }

  // The place must hold zeros, and so must `code` above its width.
  PLANISH_INLINE void set(uint index, uint bits, Code code) {
    words[index * bits / 32] |= code.low << (index * bits % 32);
    if (bits == 64) words[2 * index + 1] = code.high;
  }
};

// How one operand's packets lie.
struct PacketShape {
  uint bits;
  uint length;
  Access access;
};

// `bits` is a power of two from 8 to 128, and the address is aligned to it.
PLANISH_INLINE Packet load_vector(device const uchar* base, long byte, uint bits) {
  device const uchar* address = base + byte;
  if (bits == 8) return {{*address, 0, 0, 0}};
  if (bits == 16) return {{*(device const ushort*)address, 0, 0, 0}};
  if (bits == 32) return {{*(device const uint*)address, 0, 0, 0}};
  if (bits == 64) {
    const uint2 words = *(device const uint2*)address;
    return {{words.x, words.y, 0, 0}};
  }
  const uint4 words = *(device const uint4*)address;
  return {{words.x, words.y, words.z, words.w}};
}

PLANISH_INLINE void store_vector(device uchar* base, long byte, uint bits, Packet packet) {
  device uchar* address = base + byte;
  if (bits == 8) *address = uchar(packet.words[0]);
  if (bits == 16) *(device ushort*)address = ushort(packet.words[0]);
  if (bits == 32) *(device uint*)address = packet.words[0];
  if (bits == 64) *(device uint2*)address = uint2(packet.words[0], packet.words[1]);
  if (bits == 128)
    *(device uint4*)address =
        uint4(packet.words[0], packet.words[1], packet.words[2], packet.words[3]);
}

PLANISH_INLINE long byte_of(long position, uint bits) {
  return bits >= 8 ? position * long(bits / 8) : position >> (bits == 4 ? 1 : 3);
}

PLANISH_INLINE Code load_element(device const uchar* base, long position, uint bits) {
  const Packet loaded = load_vector(base, byte_of(position, bits), bits < 8 ? 8 : bits);
  if (bits >= 8) return loaded.get(0, bits);
  return {(loaded.words[0] >> (uint(position) * bits % 8)) & low_mask(bits), 0};
}

// A packed element flips just the bits that differ, since other threads write its neighbours.
PLANISH_INLINE void store_element(device uchar* base, long position, uint bits, Code code) {
  if (bits >= 8)
    return store_vector(base, byte_of(position, bits), bits, {{code.low, code.high, 0, 0}});
  device metal::atomic_uint* word =
      (device metal::atomic_uint*)base + (byte_of(position, bits) >> 2);
  const uint shift = uint(position) * bits % 32;
  const uint before = metal::atomic_load_explicit(word, metal::memory_order_relaxed) >> shift;
  const uint flips = ((before ^ code.low) & low_mask(bits)) << shift;
  metal::atomic_fetch_xor_explicit(word, flips, metal::memory_order_relaxed);
}

// A packet at the end of a row has only `count` elements; the rest read as zero.
PLANISH_INLINE Packet load_packet(device const uchar* base, long position, long stride, uint count,
                                  PacketShape shape) {
  if (shape.access == Access::vector && count >= shape.length) {
    return load_vector(base, byte_of(position, shape.bits), shape.bits * shape.length);
  }
  Packet packet = {};
  const long step = shape.access == Access::strided ? stride : long(shape.access == Access::vector);
  PLANISH_UNROLL
  for (uint index = 0; index < shape.length; ++index) {
    if (index < count || (shape.access == Access::repeated && count > 0)) {
      packet.set(index, shape.bits, load_element(base, position + long(index) * step, shape.bits));
    }
  }
  return packet;
}

PLANISH_INLINE void store_packet(device uchar* base, long position, long stride, uint count,
                                 PacketShape shape, Packet packet) {
  if (shape.access == Access::vector && count >= shape.length) {
    return store_vector(base, byte_of(position, shape.bits), shape.bits * shape.length, packet);
  }
  // The rest of a short packet is this thread's alone. An atomic would race with its neighbours'
  // stores.
  if (shape.access == Access::vector && shape.bits < 8 && count > 0) {
    const long byte = byte_of(position, shape.bits);
    Packet merged = load_vector(base, byte, shape.bits * shape.length);
    PLANISH_UNROLL
    for (uint word = 0; word < kPacketBits / 32; ++word) {
      const uint mask =
          count * shape.bits > 32 * word ? low_mask(count * shape.bits - 32 * word) : 0;
      merged.words[word] ^= (merged.words[word] ^ packet.words[word]) & mask;
    }
    return store_vector(base, byte, shape.bits * shape.length, merged);
  }
  const long step = shape.access == Access::vector ? 1 : stride;
  PLANISH_UNROLL
  for (uint index = 0; index < shape.length; ++index) {
    if (index < count)
      store_element(base, position + long(index) * step, shape.bits, packet.get(index, shape.bits));
  }
}

// Where step `index` of a nest lies in each operand, and on the nest's two innermost axes.
struct Location {
  long positions[kMapOperands];
  uint column;
  uint row;
};

PLANISH_INLINE Location locate(constant LoopNest& nest, uint rank, uint index) {
  Location location = {};
  uint distances[kMapOperands] = {};
  PLANISH_UNROLL
  for (uint level = 0; level < rank; ++level) {
    constant NestAxis& axis = nest.axes[level];
    const uint outer =
        level + 1 == rank ? 0 : (metal::mulhi(index, axis.multiplier) + index) >> axis.shift;
    const uint step = index - outer * axis.length;
    PLANISH_UNROLL
    for (uint operand = 0; operand < kMapOperands; ++operand) {
      distances[operand] += step * axis.strides[operand];
    }
    if (level == 0) location.column = step;
    if (level == 1) location.row = step;
    index = outer;
  }
  PLANISH_UNROLL
  for (uint operand = 0; operand < kMapOperands; ++operand) {
    location.positions[operand] = nest.offsets[operand] + int(distances[operand]);
  }
  return location;
}

}  // namespace planish
