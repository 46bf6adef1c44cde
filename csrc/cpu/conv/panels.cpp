// Dense convolution as matrix products with panels of packed weights. With frames as rows:
//
//   the direct sum    y[t] = sum(x[t + tap * dilation] @ w[tap] for tap in taps)
//   tiles             y[tile] = A @ [(B @ x[tile])[p] @ (G @ w)[p] for p in planes]
//
// The second is Lavin and Gray's form of the fast algorithms (see tiles.h): B takes a tile to
// its planes, G does the same for the weights, and A takes the products back.
#include "core/parallel.h"
#include "cpu/conv/tiled_sums.h"

namespace planish::cpu::conv {

template <class T>
void run_panels(const Work& work) {
  const Registers& registers = kernels<Kernels<T>>().registers;
  const Filter& filter = work.job.filter;
  const Columns columns(filter.shape, work.pass.phases, registers, work.plan.multiplier);
  const Tile* tile = work.plan.tile_or_null();
  const Panels<T> panels = packed_panels<T>(filter, work.pass, columns, tile);
  const Blocking blocking(work, columns, registers);

  const auto by_tiles = [&](int64_t begin, int64_t end) {
    TiledSums<T> sums(work, columns, panels, blocking.task(0));
    for (int64_t index = begin; index < end; ++index) sums.run(blocking.task(index));
  };
  const auto by_taps = [&](int64_t begin, int64_t end) {
    DirectSums<T> direct(work, columns, blocking.task(0));
    for (int64_t index = begin; index < end; ++index) {
      const Task task = blocking.task(index);
      direct.load(task);
      direct.look_ahead(task, rows_of(task));
      for (int64_t block = task.first_block; block < task.first_block + task.blocks; ++block) {
        direct.select(task.group, block);
        const Block<T> sums = direct.sums_for(task);
        direct.multiply(panels, sums);
        direct.store(task, sums);
      }
    }
  };
  const double each_task = work.plan.nanoseconds / blocking.tasks();
  tile != nullptr ? parallel_for(blocking.tasks(), each_task, by_tiles)
                  : parallel_for(blocking.tasks(), each_task, by_taps);
}

template void run_panels<float>(const Work&);
template void run_panels<double>(const Work&);

}  // namespace planish::cpu::conv
