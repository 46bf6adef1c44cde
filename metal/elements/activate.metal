// y = activation(x), in float32 whatever x and y are stored as. kOperation is the ActivationCode.
// Threads take runs as in elements/map.h, with the gains as a third input.
#include <metal_stdlib>

#include "common/activations.h"
#include "elements/activate_arguments.h"
#include "elements/cast.h"
#include "elements/map.h"

using namespace planish;

kernel void activate_runs(device uchar* y [[buffer(0)]], device const uchar* x [[buffer(1)]],
                          device const uchar* table [[buffer(2)]],
                          constant Walk& walk [[buffer(3)]],
                          constant ActivateArguments& args [[buffer(4)]],
                          uint group [[threadgroup_position_in_grid]],
                          uint member [[thread_position_in_threadgroup]]) {
  const RunShape y_shape = run_shape(kOutputType, kOutputAccess);
  const RunShape x_shape = run_shape(kFirstType, kFirstAccess);
  const RunShape table_shape = run_shape(kSecondType, kSecondAccess);
  Run runs[kMostRunsPerThread];
  Place places[kMostRunsPerThread];
  uint counts[kMostRunsPerThread];

  PLANISH_UNROLL
  for (uint slot = 0; slot < kRunsPerThread; ++slot) {
    const uint index = (group * kRunsPerThread + slot) * kThreads + member;
    places[slot] = locate(walk, kRank, index);
    counts[slot] = index < walk.count ? walk.columns - places[slot].column * kRunLength : 0;
    runs[slot] = load_input(x, walk, 1, places[slot], counts[slot], x_shape);
  }

  PLANISH_UNROLL
  for (uint slot = 0; slot < kRunsPerThread; ++slot) {
    if (counts[slot] == 0) return;
    const Place place = places[slot];
    const Run alphas = load_input(table, walk, 2, place, counts[slot], table_shape);
    const Run gains = table_shape.access == Access::number
                          ? Run{{as_type<uint>(args.gain), 0, 0, 0}}
                          : load_run(table, place.positions[2] + args.gains_distance,
                                     walk.column_strides[2], counts[slot], table_shape);
    Run results = {};
    PLANISH_UNROLL
    for (uint index = 0; index < kRunLength; ++index) {
      const ActivationParameters<float> parameters = {
          as_type<float>(element_of(alphas, index, table_shape).low),
          as_type<float>(element_of(gains, index, table_shape).low)};
      const float value = read_operand(element_of(runs[slot], index, x_shape), kFirstType);
      results.set(index, y_shape.bits,
                  write_result(activate(kOperation, value, parameters), kOutputType));
    }
    store_run(y, place.positions[0], walk.column_strides[0], counts[slot], y_shape, results);
  }
}
