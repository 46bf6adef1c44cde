// The one strided loop under copy, cast and math.
//
// A thread takes kRunsPerThread runs, a group's width apart so that neighbouring threads touch
// neighbouring memory. It loads them all before it stores any, to keep many loads in flight.
#pragma once

#include "elements/walk_constants.h"

namespace planish {

PLANISH_INLINE Run load_input(device const uchar* base, constant Walk& walk, uint operand,
                              Place place, uint count, RunShape shape) {
  if (shape.access == Access::number) return {{walk.numbers[operand], 0, 0, 0}};
  return load_run(base, place.positions[operand], walk.column_strides[operand], count, shape);
}

PLANISH_INLINE Code element_of(Run run, uint index, RunShape shape) {
  return run.get(shape.access == Access::number ? 0 : index, shape.bits);
}

// `Function` has apply(Code, Code), and says by is_binary() whether it looks at the second.
template <class Function>
PLANISH_INLINE void map_runs(device uchar* output, device const uchar* first,
                             device const uchar* second, constant Walk& walk, uint first_index,
                             Function function) {
  const RunShape output_shape = run_shape(kOutputType, kOutputAccess);
  const RunShape first_shape = run_shape(kFirstType, kFirstAccess);
  const RunShape second_shape = run_shape(kSecondType, kSecondAccess);
  Run first_runs[kMostRunsPerThread];
  Run second_runs[kMostRunsPerThread];
  long positions[kMostRunsPerThread];
  uint counts[kMostRunsPerThread];

  PLANISH_UNROLL
  for (uint turn = 0; turn < kRunsPerThread; ++turn) {
    const uint index = first_index + turn * kThreads;
    const Place place = locate(walk, kRank, index);
    const uint count = index < walk.count ? walk.columns - place.column * kRunLength : 0;
    positions[turn] = place.positions[0];
    counts[turn] = count;
    first_runs[turn] = load_input(first, walk, 1, place, count, first_shape);
    second_runs[turn] =
        Function::is_binary() ? load_input(second, walk, 2, place, count, second_shape) : Run{};
  }

  PLANISH_UNROLL
  for (uint turn = 0; turn < kRunsPerThread; ++turn) {
    if (counts[turn] == 0) return;
    Run results = {};
    PLANISH_UNROLL
    for (uint index = 0; index < kRunLength; ++index) {
      const Code result = function.apply(element_of(first_runs[turn], index, first_shape),
                                         element_of(second_runs[turn], index, second_shape));
      results.set(index, output_shape.bits, result);
    }
    store_run(output, positions[turn], walk.column_strides[0], counts[turn], output_shape, results);
  }
}

}  // namespace planish
