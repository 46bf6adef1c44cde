// What planners know of a GPU. They take it as an argument, so a test can plan for any machine.
// Apple's limits, which hold on every driver, are in drivers/driver.h.
#pragma once

#include <cstdint>
#include <string_view>

#include "drivers/driver.h"
#include "planish/tuning.h"

namespace planish::gpu {

// Work is counted in a butterfly's operations, and time in copies of a point through memory.
struct FftProfile {
  double work_in_copy;  // that the GPU does while it copies a point

  double butterfly_work;  // for each butterfly; the others are for each point
  double exchange_work;
  double round_work;
  double root_work;
  double rader_work;
  double table_work;  // a chirp or a filter
  double flat_work;
  double real_processing_work;

  // The time that memory loses on each run that is read or written.
  double run_waste;
  double read_across_waste;
  double ragged_waste;
  double ragged_across_waste;  // the rest of a sector comes late, from another group

  // A group alone on its core waits this long for memory, and works this much slower.
  double latency;
  double lone_slowness;
  double dispatch;
  // A group that needs twice the registers that it can have takes this much longer again.
  double spill_slowness;

  uint32_t points_in_sector;  // the unit in which device memory moves
  uint32_t fewest_threads;    // in a group
  int64_t large_job_points;   // fewer do not fill the GPU for long, and get a plan of their own
  int64_t chunk_bytes;        // of the batch, that a plan of several passes takes at a time
};

struct ConvProfile {
  // In each microsecond.
  double thin_products;
  double float_tile_products;
  double half_tile_products;
  double toom_cook_products;  // of planes
  double scattered_reads;
  double block_transforms;  // of 4096 points, in registers
  double moved_values;      // each read and written
  double spectrum_products;

  // Microseconds that one threadgroup waits for memory.
  double thin_stage_wait;
  double tile_wait;
  double tile_step_wait;
  double toom_cook_step_wait;
  double transform_wait;
  double dispatch_wait;

  double longest_dispatch;  // in microseconds; more work is cut into several

  int64_t thin_threads;     // in a group
  int64_t tile_simdgroups;  // likewise, as a rule
  int64_t most_tile_simdgroups;
  bool has_large_tiles;               // of 64 frames
  int64_t staged_bytes_in_simdgroup;  // the most threadgroup memory for each
};

// For work at the speed of memory: casts, math, quantisation and norms.
struct ElementProfile {
  uint32_t threads;            // in a group
  uint32_t vectors_in_flight;  // loads of each thread that saturate memory
  int64_t values_in_thread;    // the same, for a norm, which keeps them
  int64_t least_load_bytes;    // that neighbouring threads should read together
  int64_t worth_second_pass;   // scattered reads of fewer elements cost less than a dispatch
  int64_t values_in_dispatch;  // the most that an operand spans, which follows from the rates
};

// Where the GPU overtakes the CPU, on work in host memory. docs/metal.md gives their sources.
struct Crossover {
  double round_trip = 250;     // a dispatch and its wait, in microseconds
  double mapped_bytes = 50e3;  // in each microsecond
  double times_all_cores = 3;  // its speed, over that of the whole CPU
};

struct GpuProfile {
  uint32_t cores;
  uint32_t registers_in_core;
  uint32_t registers_in_thread;  // the most
  uint32_t threadgroup_bytes_in_core;
  uint32_t groups_in_core;
  uint32_t threads_in_core;
  uint32_t threads_to_fill_core;     // with arithmetic alone
  uint32_t simdgroups_to_fill_core;  // when they also wait for memory
  ElementProfile elements;
  FftProfile fft;
  ConvProfile conv;
  Crossover crossover;
};

// "h100"; "m1", which stands for M2 too; or "m3", for all later chips. Throws ValueError for
// others.
const GpuProfile& known_profile(std::string_view machine);

// The nearest known machine's, with what the hardware says of itself.
GpuProfile profile_for(const Hardware& hardware);

// What `planish tune` stores: the rates and waits of convolutions, and the crossover. The second
// throws ValueError unless it gets all of those.
NamedValues figures_of(GpuProfile profile);
GpuProfile with_figures(GpuProfile profile, NamedValues figures);

}  // namespace planish::gpu
