// What passes between the simulator and a shader compiled for it. The shader includes this too,
// so it uses no standard header. It exports:
//
//   void planish_configure(const Runtime*, const unsigned* constants, unsigned count);
//   void planish_thread(const Thread*);
//   const unsigned long planish_element_bytes[];  // of what each parameter points to
#pragma once

#include "drivers/msl/geometry.h"

namespace planish::shader_abi {

struct Thread {
  const Geometry* geometry;
  void* const* arguments;  // by parameter
  unsigned group[3];
  unsigned local[3];
  unsigned size[3];  // of this group
};

// The most that one lane may pass to a SIMD-group function.
inline constexpr unsigned kLaneBytes = 64;

struct Exchange {
  alignas(64) unsigned char values[32 * kLaneBytes];  // packed, by lane
  unsigned lanes;                                     // a bit for each that took part
};

// The bits of mem_flags.
inline constexpr int kFenceDevice = 1;
inline constexpr int kFenceThreadgroup = 2;

// `line` is that of the call in the shader.
struct Runtime {
  void (*group_barrier)(int fences, int line);
  void (*lane_barrier)(int fences, int line);
  const Exchange* (*gather)(const void* value, unsigned long bytes, int line);
  unsigned (*lane)();
  void* (*threadgroup_variable)(const void* identity, unsigned long bytes,
                                unsigned long element_bytes, const char* name);
  unsigned (*atomic_load)(const unsigned* address);
  // `reads` is false for an attempt at a plain store.
  unsigned (*compare_and_swap)(unsigned* address, unsigned expected, unsigned desired, bool reads);

  // Only a checked module calls these. `code` is where it will return to.
  void (*access)(const void* address, unsigned long bytes, unsigned alignment, bool writes,
                 const void* code);
  void (*divided_by_zero)(const void* code);
};

}  // namespace planish::shader_abi
