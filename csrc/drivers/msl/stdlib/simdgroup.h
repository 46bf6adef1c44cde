// Barriers and SIMD-group functions, over the target's shuffle, ballot and fold.
// The trailing `line` of each tells sim which call a waiting thread has reached.
#pragma once

#include "drivers/msl/stdlib/math.h"

namespace metal {

enum class mem_flags { mem_none = 0, mem_device = 1, mem_threadgroup = 2, mem_texture = 4 };
MSL_INLINE constexpr mem_flags operator|(mem_flags a, mem_flags b) {
  return mem_flags(int(a) | int(b));
}

MSL_INLINE void threadgroup_barrier(mem_flags flags, int line = MSL_LINE) {
  msl::group_barrier(int(flags), line);
}
MSL_INLINE void simdgroup_barrier(mem_flags flags, int line = MSL_LINE) {
  msl::lane_barrier(int(flags), line);
}

template <msl::Number T>
MSL_INLINE T simd_shuffle(T value, ushort lane, int line = MSL_LINE) {
  return msl::shuffle(value, lane, line);
}
template <msl::Number T>
MSL_INLINE T simd_broadcast(T value, ushort lane, int line = MSL_LINE) {
  return msl::shuffle(value, lane, line);
}
template <msl::Number T>
MSL_INLINE T simd_shuffle_xor(T value, ushort mask, int line = MSL_LINE) {
  return msl::shuffle(value, msl::lane() ^ mask, line);
}
template <msl::Number T>
MSL_INLINE T simd_shuffle_down(T value, ushort delta, int line = MSL_LINE) {
  const uint lane = msl::lane();
  return msl::shuffle(value, lane + delta < 32 ? lane + delta : lane, line);
}
template <msl::Number T>
MSL_INLINE T simd_shuffle_up(T value, ushort delta, int line = MSL_LINE) {
  const uint lane = msl::lane();
  return msl::shuffle(value, lane >= delta ? lane - delta : lane, line);
}
template <msl::Number T>
MSL_INLINE T simd_shuffle_rotate_down(T value, ushort delta, int line = MSL_LINE) {
  return msl::shuffle(value, (msl::lane() + delta) % 32, line);
}
template <msl::Number T>
MSL_INLINE T simd_shuffle_rotate_up(T value, ushort delta, int line = MSL_LINE) {
  return msl::shuffle(value, (msl::lane() - delta) % 32, line);
}
template <msl::Number T>
MSL_INLINE T simd_shuffle_and_fill_down(T value, T filling, ushort delta, int line = MSL_LINE) {
  return simd_shuffle_rotate_down(msl::lane() < delta ? filling : value, delta, line);
}
template <msl::Number T>
MSL_INLINE T simd_shuffle_and_fill_up(T value, T filling, ushort delta, int line = MSL_LINE) {
  return simd_shuffle_rotate_up(msl::lane() + delta >= 32 ? filling : value, delta, line);
}

// A quad-group is four lanes.
template <msl::Number T>
MSL_INLINE T quad_shuffle(T value, ushort lane, int line = MSL_LINE) {
  return msl::shuffle(value, (msl::lane() & 28) | (lane & 3), line);
}
template <msl::Number T>
MSL_INLINE T quad_broadcast(T value, ushort lane, int line = MSL_LINE) {
  return quad_shuffle(value, lane, line);
}
template <msl::Number T>
MSL_INLINE T quad_shuffle_xor(T value, ushort mask, int line = MSL_LINE) {
  return quad_shuffle(value, msl::lane() ^ mask, line);
}
template <msl::Number T>
MSL_INLINE T quad_sum(T value, int line = MSL_LINE) {
  value += quad_shuffle_xor(value, 1, line);
  return value + quad_shuffle_xor(value, 2, line);
}

class simd_vote {
 public:
  using vote_t = ulong;
  MSL_INLINE constexpr explicit simd_vote(vote_t lanes = 0) : lanes_(lanes) {}
  MSL_INLINE constexpr explicit operator vote_t() const { return lanes_; }

 private:
  vote_t lanes_;
};

MSL_INLINE simd_vote simd_ballot(bool vote, int line = MSL_LINE) {
  return simd_vote(msl::ballot(vote, line));
}
MSL_INLINE simd_vote simd_active_threads_mask(int line = MSL_LINE) {
  return simd_ballot(true, line);
}
MSL_INLINE bool simd_any(bool vote, int line = MSL_LINE) { return msl::ballot(vote, line) != 0; }
MSL_INLINE bool simd_all(bool vote, int line = MSL_LINE) { return !simd_any(!vote, line); }
MSL_INLINE bool simd_is_first(int line = MSL_LINE) {
  return msl::lane() == ctz(msl::ballot(true, line));
}
template <msl::Number T>
MSL_INLINE T simd_broadcast_first(T value, int line = MSL_LINE) {
  return msl::shuffle(value, ctz(msl::ballot(true, line)), line);
}

#define MSL_REDUCTION(name, combined)                                                        \
  template <msl::Number T>                                                                   \
  MSL_INLINE T name(T value, int line = MSL_LINE) {                                          \
    return msl::reduce(value, [](T a, T b) MSL_INLINE_LAMBDA { return T(combined); }, line); \
  }
MSL_REDUCTION(simd_sum, a + b)
MSL_REDUCTION(simd_product, (a * b))
MSL_REDUCTION(simd_min, min(a, b))
MSL_REDUCTION(simd_max, max(a, b))
MSL_REDUCTION(simd_and, (a & b))
MSL_REDUCTION(simd_or, a | b)
MSL_REDUCTION(simd_xor, a ^ b)

#define MSL_SCAN(name, op, identity, inclusive)                                              \
  template <msl::Number T>                                                                   \
  MSL_INLINE T name(T value, int line = MSL_LINE) {                                          \
    return msl::scan(                                                                        \
        value, T(identity), inclusive, [](T a, T b) MSL_INLINE_LAMBDA { return T(a op b); }, \
        line);                                                                               \
  }
MSL_SCAN(simd_prefix_inclusive_sum, +, 0, true)
MSL_SCAN(simd_prefix_exclusive_sum, +, 0, false)
MSL_SCAN(simd_prefix_inclusive_product, *, 1, true)
MSL_SCAN(simd_prefix_exclusive_product, *, 1, false)

}  // namespace metal
