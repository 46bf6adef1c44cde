// 4-bit or 1-bit elements, to and from one element a byte, low bits first. For *_simd.cpp files.
#pragma once

#include "cpu/simd.h"

namespace planish::cpu::PLANISH_ISA {

template <int Bits>
struct Packing {
  static constexpr int kPerByte = 8 / Bits;
  static constexpr unsigned kMask = (1U << Bits) - 1;

  // The elements of one byte, spread out.
  using Spread = std::conditional_t<Bits == 4, uint16_t, uint64_t>;

  static void unpack(const uint8_t* base, int64_t first, int64_t stride, int64_t count,
                     uint8_t* __restrict elements) {
    const auto [head, bytes] = peel(first, stride, count, [&](int64_t index) {
      elements[index] = read(base, first + index * stride);
    });
    unpack_bytes(base + byte_of(first + head), bytes, elements + head);
  }

  static void pack(const uint8_t* __restrict elements, uint8_t* base, int64_t first, int64_t stride,
                   int64_t count) {
    const auto [head, bytes] = peel(first, stride, count, [&](int64_t index) {
      write(base, first + index * stride, elements[index]);
    });
    pack_bytes(elements + head, bytes, base + byte_of(first + head));
  }

  // Copies dense elements, whatever the places of their ends in their bytes.
  static void copy(const uint8_t* source, int64_t from, uint8_t* destination, int64_t to,
                   int64_t count) {
    const auto [head, bytes] = peel(to, 1, count, [&](int64_t index) {
      write(destination, to + index, read(source, from + index));
    });
    shift_bytes(source + byte_of(from + head), shift_of(from + head), bytes,
                destination + byte_of(to + head));
  }

 private:
  struct WholeBytes {
    int64_t head;  // the elements before them
    int64_t bytes;
  };

  // Calls move(index) for each element that is not part of a whole byte, and returns the rest.
  template <class Move>
  static PLANISH_INLINE WholeBytes peel(int64_t first, int64_t stride, int64_t count,
                                        const Move& move) {
    const int64_t to_next_byte = -first & (kPerByte - 1);
    const int64_t head = stride == 1 && to_next_byte < count ? to_next_byte : count;
    const int64_t bytes = (count - head) / kPerByte;
    for (int64_t index = 0; index < head; ++index) move(index);
    for (int64_t index = head + bytes * kPerByte; index < count; ++index) move(index);
    return {head, bytes};
  }

  static int64_t byte_of(int64_t position) { return position * Bits >> 3; }
  static int shift_of(int64_t position) { return static_cast<int>(position * Bits & 7); }

  static uint8_t read(const uint8_t* base, int64_t position) {
    return __atomic_load_n(base + byte_of(position), __ATOMIC_RELAXED) >> shift_of(position) &
           kMask;
  }

  // Flips just the bits that differ, so that a neighbour written meanwhile keeps its value.
  static void write(uint8_t* base, int64_t position, uint8_t element) {
    const unsigned flips = ((read(base, position) ^ element) & kMask) << shift_of(position);
    __atomic_fetch_xor(base + byte_of(position), flips, __ATOMIC_RELAXED);
  }

  static void shift_bytes(const uint8_t* source, int shift, int64_t bytes, uint8_t* destination) {
    if (shift == 0) {
      std::memmove(destination, source, bytes);
      return;
    }
    using Words = Vec<uint64_t>;
    int64_t at = 0;
    for (; at + kVectorBytes <= bytes; at += kVectorBytes) {
      store(destination + at, load<Words>(source + at) >> shift | load<Words>(source + at + 1)
                                                                      << (8 - shift));
    }
    for (; at < bytes; ++at) destination[at] = source[at] >> shift | source[at + 1] << (8 - shift);
  }

  static void unpack_bytes(const uint8_t* packed, int64_t bytes, uint8_t* __restrict elements) {
    int64_t index = 0;
#ifdef __AVX512BW__
    for (; Bits == 1 && index + 8 <= bytes; index += 8) {
      store(elements + index * 8, _mm512_maskz_set1_epi8(load<uint64_t>(packed + index), 1));
    }
#endif
    for (; index < bytes; ++index) store(elements + index * kPerByte, spread(packed[index]));
  }

  static void pack_bytes(const uint8_t* __restrict elements, int64_t bytes, uint8_t* packed) {
    int64_t index = 0;
#ifdef __AVX512BW__
    for (; Bits == 1 && index + 8 <= bytes; index += 8) {
      const auto flags = load<__m512i>(elements + index * 8);
      store(packed + index, _mm512_test_epi8_mask(flags, flags));
    }
#endif
    for (; index < bytes; ++index)
      packed[index] = squeeze(load<Spread>(elements + index * kPerByte));
  }

  static Spread spread(Spread byte) {
    if constexpr (Bits == 4) return (byte | byte << 4) & 0x0f0f;
    // The product has a copy of the low seven bits at every seventh place.
    return ((byte & 0x7f) * 0x0002040810204081 & 0x0101010101010101) | (uint64_t{byte} >> 7 << 56);
  }

  static uint8_t squeeze(Spread elements) {
    if constexpr (Bits == 4) return (elements & 0x0f) | (elements >> 4 & 0xf0);
    return elements * uint64_t{0x0102040810204080} >> 56;
  }
};

}  // namespace planish::cpu::PLANISH_ISA
