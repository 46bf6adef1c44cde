// Shares a batch among threads, as runs of evenly spaced lines.
#pragma once

#include "core/arithmetic.h"
#include "core/coalesce.h"
#include "core/parallel.h"
#include "cpu/fft/kernels.h"

namespace planish::cpu::fft {

class Runs {
 public:
  // Operand 0 of `batch` is the output, and 1 the input. Its strides count parts.
  Runs(const Loop<2>& batch, int lanes) : starts_(batch) {
    // The innermost axis, unless it is too short to fill the lanes and another is longer.
    const Dims& shape = batch.shape;
    const int axis = 2 * shape.back() >= lanes
                         ? shape.size() - 1
                         : static_cast<int>(std::ranges::max_element(shape) - shape.begin());
    length_ = std::exchange(starts_.shape[axis], 1);
    output_step_ = batch.strides[0][axis];
    input_step_ = batch.strides[1][axis];
  }

  int64_t length() const { return length_; }

  // Calls transform.run(input lines, output lines, count) until all are done.
  template <class T, class Transform>
  void run(const Transform& transform, const Signal<T>& input, const Signal<T>& output) const {
    const int group = transform.lines_at_once();
    const int64_t groups_in_run = ceil_div(length_, group);
    const auto run_groups = [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t run = begin / groups_in_run;
        const int64_t stop = std::min(end, (run + 1) * groups_in_run);
        const int64_t line = (begin - run * groups_in_run) * group;
        const auto [to, from] = starts_.offsets_at(run);
        transform.run({input.moved(from + line * input_step_), input_step_},
                      {output.moved(to + line * output_step_), output_step_},
                      std::min((stop - begin) * group, length_ - line));
        begin = stop;
      }
    };
    const int64_t groups = starts_.size() * groups_in_run;
    if (group > 1) return parallel_for(groups, transform.nanoseconds(), run_groups);
    parallel_for_nested(groups, transform.nanoseconds(), run_groups);
  }

 private:
  Loop<2> starts_;
  int64_t length_;
  int64_t output_step_;
  int64_t input_step_;
};

}  // namespace planish::cpu::fft
