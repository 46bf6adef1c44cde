// What planners know of a CPU. They take it as an argument, so a test can plan for any machine.
#pragma once

#include "planish/tuning.h"

namespace planish::cpu {

// A number for each kind of step in a convolution: in a plan how many it takes, and in a profile
// the nanoseconds of one. An estimate is linear in the profile, so least squares can fit it.
// A step handles one vector, unless it says otherwise.
struct Steps {
  // Multiply-adds, by kernel.
  double product;
  double narrow_product;  // with one vector of outputs
  double matrix_product;  // by cblas_sgemm; 0 in a profile with no matrix unit
  double depthwise_product;
  double items_product;
  double sliding_product;
  double unshared_product;  // sliding, with a load for each
  double dot_product;
  double overlap_add_product;

  double sum_store;
  double lane_sum;

  double copy;
  double transpose;
  double scalar_move;  // one value
  double row;          // the start of a short loop
  double call;
  double matrix_call;

  // Weights, by where they lie.
  double l2_read;
  double last_cache_read;
  double memory_read;
  double strided_read;  // on top of those, where they are read in short runs
  double weight_pack;

  // One tile, to its planes or from them.
  double toom_cook_transform;
  double fft16_transform;
  double fft32_transform;
  double fft64_transform;

  // One level of a long FFT, by whether it stays in the second-level cache.
  double butterfly;
  double spilled_butterfly;
  double spectrum_product;

  bool operator==(const Steps&) const = default;
};

Steps operator+(Steps a, const Steps& b);
Steps operator*(double count, Steps steps);
NamedValues named(const Steps& steps);

struct CpuProfile {
  int64_t vector_bytes;
  int64_t vector_registers;
  int64_t l1_bytes;  // of data, for one core
  int64_t l2_bytes;  // likewise
  int64_t last_cache_bytes;
  Steps nanoseconds;

  // Set by the program, and never stored.
  void* sgemm = nullptr;
  std::string forced_plan;

  double time_of(const Steps& steps) const;
  bool operator==(const CpuProfile&) const = default;
};

// The profile in use. It never changes or dies, so its address can be part of a key.
const CpuProfile& profile();
void use_profile(const CpuProfile& wanted);

// Profiles as text, "name value name value ...". Throws ValueError unless all of one is there.
CpuProfile parse_profile(std::string_view text);

// These are in machines.cpp.
CpuProfile known_profile(std::string_view machine);
CpuProfile untuned_profile();
std::string processor_name();

}  // namespace planish::cpu
