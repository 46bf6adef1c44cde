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

// A place in the source. An instrumented module lists them in planish_sites, and knows them by
// index.
struct Site {
  const char* file;
  unsigned line;
  const char* word;
  unsigned occurrence;  // how many such words come earlier in the line
};

// An `a[i]` that the running statement has evaluated. Its load or store may be yet to come.
struct Subscript {
  const void* base;
  const void* element;
  unsigned bytes;
  unsigned site;
};
inline constexpr unsigned kSubscriptsKept = 4;

struct Frame {
  Frame* caller;
  unsigned site;
  unsigned subscript_count;
  Subscript subscripts[kSubscriptsKept];  // the latest, in a ring
};

// A constant table or a thread's own array. The word at `site` is its name.
struct Array {
  const void* start;
  unsigned long bytes;
  unsigned long element_bytes;
  unsigned site;
};

// An array on the stack, with this much room on either side.
inline constexpr unsigned kMarginBytes = 256;
struct Guarded {
  Array array;
  const Guarded* earlier;
};

// The innermost of a thread's frames and guarded arrays.
struct Trail {
  Frame* frame;
  const Guarded* guarded;
};

// See sim/position.h.
enum class Move { enter, leave, take_arm, step };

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
  void (*print)(const char* format, ...);

  // Only an instrumented module calls these.
  void (*move_position)(Move move, long amount);
  void (*poll)();

  // Only a checked module calls these.
  void (*access)(const void* address, unsigned long bytes, unsigned alignment, bool writes);
  void (*divided_by_zero)();
  Trail* (*trail)();
  // False if the array is in memory that has bounds of its own, where `access` will judge.
  bool (*leaves_array)(const Array* array, long offset, bool writes);
  const void* (*table)(const Array* table);
};

}  // namespace planish::shader_abi
