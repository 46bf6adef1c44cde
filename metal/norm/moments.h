// How a team of threads finds a mean and a variance in float32, by the corrected two-pass algorithm
// of Chan, Golub and LeVeque, "Algorithms for Computing the Sample Variance" (1983):
//
//   centre = clip(x.mean(), x.min(), x.max())  # exact for a constant line
//   d = (x - centre) * unit
//   residual, variance = d.mean(), (d**2).mean() - d.mean() ** 2
//
// A team is kAcross * kAlong neighbouring threads. It has kAcross lines, with kAlong threads each.
#pragma once

#include <metal_stdlib>

#include "elements/cast.h"
#include "norm/arguments.h"

constant uint kStage [[function_constant(0)]];
constant uint kFlags [[function_constant(1)]];
constant uint kThreads [[function_constant(2)]];
constant uint kAcross [[function_constant(3)]];   // a power of two, up to 32
constant uint kAlong [[function_constant(4)]];    // a power of two
constant uint kPackets [[function_constant(5)]];  // that a thread holds
constant uint kPacketLength [[function_constant(6)]];
// Element types. That of a weight or bias is 0 if there is none.
constant uint kDataType [[function_constant(7)]];
constant uint kWeightType [[function_constant(8)]];
constant uint kBiasType [[function_constant(9)]];

namespace planish {

inline bool has(uint flag) { return (kFlags & flag) != 0; }

// The first pass.
struct Survey {
  float mean;
  float least;
  float most;

  static Survey of_nothing() { return {0.0f, INFINITY, -INFINITY}; }

  Survey joined(Survey other) const thread {
    return {mean + other.mean, metal::min(least, other.least), metal::max(most, other.most)};
  }

  Survey of_lane(uint distance) const thread {
    return {metal::simd_shuffle_xor(mean, distance), metal::simd_shuffle_xor(least, distance),
            metal::simd_shuffle_xor(most, distance)};
  }

  // With a scale of 1 and no shift. The unit keeps squares from overflowing or underflowing.
  NormFactors<float> centring(float root_of_eps) const thread {
    const float centre = has(kSubtractsMean) ? metal::min(metal::max(mean, least), most) : 0.0f;
    const float reach = metal::max(metal::max(most - centre, centre - least), root_of_eps);
    const float unit = reach > 0x1p40f ? 0x1p-80f : reach < 0x1p-40f ? 0x1p80f : 1.0f;
    return {unit, centre * unit, 1.0f, 0.0f};
  }
};

// The second pass: the means of d and of its square.
struct Spread {
  float residual;
  float square;

  Spread joined(Spread other) const thread {
    return {residual + other.residual, square + other.square};
  }

  Spread of_lane(uint distance) const thread {
    return {metal::simd_shuffle_xor(residual, distance), metal::simd_shuffle_xor(square, distance)};
  }

  float offset() const thread { return has(kSubtractsMean) ? residual : 0.0f; }

  float variance() const thread {
    const float difference = square - offset() * offset();
    return difference < 0.0f ? 0.0f : difference;
  }
};

inline NormFactors<float> factors_of(NormFactors<float> centring, Spread spread, float eps) {
  const float unit = centring.unit;
  const float scale = 1.0f / metal::precise::sqrt(spread.variance() + eps * unit * unit);
  return {unit, centring.centre, scale, -spread.offset() * scale};
}

// Joins the parts of all threads of a line, and gives each the same bits. Every thread of the
// threadgroup makes this call. `shared` has a place for each.
template <class Part>
PLANISH_INLINE Part join_line(Part part, threadgroup Part* shared, uint member) {
  const uint team = kAcross * kAlong;
  PLANISH_UNROLL
  for (uint distance = kAcross; distance < metal::min(team, 32u); distance *= 2)
    part = part.joined(part.of_lane(distance));
  if (team <= 32) return part;

  if (member % 32 < kAcross) shared[member] = part;
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  const uint first = member / team * team + member % kAcross;
  part = shared[first];
  PLANISH_UNROLL
  for (uint other = 32; other < team; other += 32) part = part.joined(shared[first + other]);
  return part;
}

}  // namespace planish
