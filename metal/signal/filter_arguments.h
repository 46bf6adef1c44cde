// What the host tells the resampler and the recursive filter. Lines are dense.
#pragma once

#include "common/portable.h"

namespace planish {

struct ResampleArguments {
  int64_t input_offset;
  int64_t output_offset;  // of the first line's first output in this dispatch
  int64_t input_length;
  int64_t output_length;
  int64_t first_sample;  // under the first tap of that output
  int64_t remainder;     // of its position
  int64_t up;
  int64_t down;
  int64_t made_begin;  // outputs that are there already, unless they are not finite
  int64_t made_end;
  uint32_t outputs;  // of each line
  uint32_t threads;
  uint32_t taps;
  uint32_t phases;
  uint32_t terms;
};

struct CascadeArguments {
  int64_t input_offset;
  int64_t output_offset;
  int64_t length;
  int64_t segment_length;
  int64_t segments;  // in each line
  int64_t first_segment;
  int64_t all_segments;
  uint32_t sections;
  uint32_t writes;  // or else only the states are wanted
};

}  // namespace planish
