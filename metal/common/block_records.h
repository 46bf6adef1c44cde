// GGUF keeps scales and codes together, in records of a fixed size. This is where their bytes lie.
#pragma once

#include "common/portable.h"

namespace planish {

enum class Record : uint32_t { none, q8_0, q4_0, mxfp4, q4_k, q5_k, q6_k };

// Some bits of every code. `span` neighbouring codes lie in as many bytes, and the next `span` in
// the next bits of those bytes, until they are full.
struct BitPlane {
  uint32_t offset;
  uint32_t bits;  // 0 for a plane that is absent
  uint32_t span;
};

constexpr uint32_t byte_in(BitPlane plane, uint32_t index) {
  return plane.offset + index / (plane.span * 8 / plane.bits) * plane.span + index % plane.span;
}

constexpr uint32_t shift_in(BitPlane plane, uint32_t index) {
  return index / plane.span * plane.bits % 8;
}

// A record of several blocks has a small integer for each, which multiplies the record's scale.
enum class Multiples : uint32_t {
  none,
  int8,
  six_bit_pairs,  // one of them multiplies a second float16, and is subtracted from the values
};

struct RecordLayout {
  uint32_t values;
  uint32_t bytes;
  uint32_t scale_offset;
  BitPlane low;
  BitPlane high;  // goes above the low four bits
  uint32_t zero;  // the code that means 0
  Multiples multiples;
  uint32_t multiples_offset;
};

constexpr RecordLayout layout_of(Record record) {
  switch (record) {
    case Record::q8_0: return {32, 34, 0, {2, 8, 32}, {}, 0, Multiples::none, 0};
    case Record::q4_0: return {32, 18, 0, {2, 4, 16}, {}, 8, Multiples::none, 0};
    case Record::mxfp4: return {32, 17, 0, {1, 4, 16}, {}, 0, Multiples::none, 0};
    case Record::q4_k: return {256, 144, 0, {16, 4, 32}, {}, 0, Multiples::six_bit_pairs, 4};
    case Record::q5_k:
      return {256, 176, 0, {48, 4, 32}, {16, 1, 32}, 0, Multiples::six_bit_pairs, 4};
    case Record::q6_k: return {256, 210, 208, {0, 4, 64}, {128, 2, 32}, 32, Multiples::int8, 192};
    default: return {1, 1, 0, {0, 8, 1}, {}, 0, Multiples::none, 0};
  }
}

struct BlockMultiples {
  int32_t scale;
  int32_t minimum;
};

// `bytes` points at a record's multiples, in any address space.
template <class Pointer>
PLANISH_INLINE BlockMultiples multiples_of(Multiples kind, Pointer bytes, uint32_t block) {
  if (kind == Multiples::none) return {1, 0};
  if (kind == Multiples::int8) return {int32_t(bytes[block] ^ 0x80) - 0x80, 0};
  // Blocks 0 to 3 have the low six bits of the first eight bytes. The other four have the last four
  // bytes' nibbles, under the two bits left over.
  const int32_t scale = bytes[block % 4];
  const int32_t minimum = bytes[block % 4 + 4];
  if (block < 4) return {scale & 63, minimum & 63};
  const int32_t nibbles = bytes[block + 4];
  return {(nibbles & 15) | (scale >> 6 << 4), (nibbles >> 4) | (minimum >> 6 << 4)};
}

}  // namespace planish
