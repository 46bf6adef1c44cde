// What planners know of a CPU. They take it as an argument, so a test can plan for any machine.
#pragma once

#include <array>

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

// What ranks the FFT's plans, in cycles of a core that does two vector operations a cycle. They
// were fitted to timings of rival plans on a Zen 4, and stand for every machine. Unless it says
// otherwise, each is for one complex vector.
struct FftCycles {
  double nanoseconds_each = 0.3;
  double call = 30;
  double block = 60;  // the calls and branches around one block of lines

  // By the level of cache: a load and a store; and one point, moved twice by Rader's algorithm.
  std::array<double, 3> traffic = {4, 8, 16};
  std::array<double, 3> permuted_point = {3, 5, 16};

  double four_step_transpose = 8;
  double cheapest_four_step = 22;  // of any matrix, which spares searching hopeless ones
  double filter = 5;
  double staged = 8;         // where a pass cannot read or write for itself
  double postprocess = 5;    // in work space; along a line the shuffles add half
  double transposed = 7;     // between rows and work space
  double copied = 2;         // the same for lines side by side
  double strided_point = 4;  // one side of a line that is moved point by point

  bool operator==(const FftCycles&) const = default;
};

struct CpuProfile {
  int64_t vector_bytes;
  int64_t vector_registers;
  int64_t l1_bytes;  // of data, for one core
  int64_t l2_bytes;  // likewise
  int64_t last_cache_bytes;
  Steps nanoseconds;
  FftCycles fft;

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
