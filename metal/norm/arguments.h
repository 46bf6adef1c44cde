// What the host tells the shaders of the norms. core/norm.h explains lines and groups.
#pragma once

#include "common/norm.h"

namespace planish {

enum class NormStage : uint32_t {
  whole,    // from x to y, for lines that one team holds
  measure,  // from x to the moments of each piece of each line
  merge,    // from those to the factors of each line
  apply,    // from x and the factors to y
};

// The bits of the function constant kFlags.
enum NormFlag {
  kSubtractsMean = 1,
  kHasColumns = 2,
  kRepeatsWeights = 4,  // a line is the rows of a group, joined, and each of those has one weight
  kGivesFactors = 8,    // as the result: in three arrays, and without a unit
};

enum NormSize {
  kMostNormValues = 32,  // that a thread holds
  kMostNormThreads = 512,
};

// The mean is centre + residual, which has twice the digits of a float.
struct NormMoments {
  float centre;
  float residual;
  float deviation;
  float share;  // of the group's values
};

// Offsets count elements.
struct NormArguments {
  int64_t x_offset;
  int64_t y_offset;
  int64_t weight_offset;
  int64_t bias_offset;
  int64_t centre_offset;  // the scales and shifts start their buffers
  int64_t length;
  int64_t inner;
  int64_t group;
  uint32_t teams;
  uint32_t first_team;  // of this dispatch
  uint32_t pieces;      // of a line
  uint32_t strips;      // of columns, in one outer index
  uint32_t weight_period;
  uint32_t weight_repeats;
  float eps;
  float root_of_eps;
  float share;  // of one value in its group
};

}  // namespace planish
