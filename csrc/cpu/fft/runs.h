// Shares a batch among threads, as runs of evenly spaced lines. Short runs are strung together, so
// that they fill the lanes.
#pragma once

#include <optional>

#include "core/coalesce.h"
#include "core/parallel.h"
#include "cpu/fft/groups.h"

namespace planish::cpu::fft {

class Runs {
 public:
  // Operand 0 of `batch` is the output, and 1 the input. Its strides count parts.
  Runs(const Loop<2>& batch, int64_t points, int lanes) : batch_(batch) {
    const Dims& shape = batch.shape;
    if (shape.size() == 1) return;
    const auto* longest = std::max_element(shape.begin(), shape.end() - 1);
    if (is_worth_stringing(shape.back(), *longest, points, lanes)) {
      outer_axis_ = static_cast<int>(longest - shape.begin());
    }
  }

  // How many lines can be done together.
  int64_t length() const {
    return batch_.shape.back() * (outer_axis_ ? batch_.shape[*outer_axis_] : 1);
  }

  // Calls transform.run(input lines, output lines, count, breaks) until all are done.
  template <class T, class Transform>
  void run(const Transform& transform, const Signal<T>& input, const Signal<T>& output) const {
    const int group = transform.lines_at_once();
    const int64_t output_step = batch_.strides[0].back();
    const int64_t input_step = batch_.strides[1].back();
    const double most_nanoseconds = static_cast<double>(batch_.shape[0]) * transform.nanoseconds();
    if (batch_.shape.size() == 1 && most_nanoseconds < kParallelNanoseconds) {
      return transform.run({input, input_step}, {output, output_step}, batch_.shape[0], {});
    }

    Loop<2> starts = batch_;
    int64_t length = std::exchange(starts.shape.back(), 1);
    RunBreaks breaks;
    if (outer_axis_ && group > 1) {
      breaks = {.length = length,
                .input_jump = batch_.strides[1][*outer_axis_] - length * input_step,
                .output_jump = batch_.strides[0][*outer_axis_] - length * output_step};
      length *= std::exchange(starts.shape[*outer_axis_], 1);
    }

    const int64_t groups_in_run = ceil_div(length, group);
    const auto run_groups = [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t run = begin / groups_in_run;
        const int64_t stop = std::min(end, (run + 1) * groups_in_run);
        const int64_t line = (begin - run * groups_in_run) * group;
        const int64_t jumps = breaks.length > 0 ? line / breaks.length : 0;
        RunBreaks from_here = breaks;
        from_here.first = line - jumps * breaks.length;
        const auto [to, from] = starts.offsets_at(run);
        transform.run(
            {input.moved(from + line * input_step + jumps * breaks.input_jump), input_step},
            {output.moved(to + line * output_step + jumps * breaks.output_jump), output_step},
            std::min((stop - begin) * group, length - line), from_here);
        begin = stop;
      }
    };
    const int64_t groups = starts.size() * groups_in_run;
    if (group > 1) return parallel_for(groups, transform.nanoseconds(), run_groups);
    parallel_for_nested(groups, transform.nanoseconds(), run_groups);
  }

 private:
  // Runs by themselves leave lanes empty, and each costs a call. Strung together, their points move
  // in pieces of a vector. The costs are in cycles, from a Zen 5.
  static bool is_worth_stringing(int64_t length, int64_t runs, int64_t points, int lanes) {
    constexpr double kCall = 250;
    constexpr double kPoint = 20;
    constexpr double kPiece = 1.5;
    const auto cost = [&](int64_t lines, double each_point) {
      return static_cast<double>(ceil_div(lines, lanes) * points) * each_point +
             (lines % lanes == 0 ? kCall : 2 * kCall);
    };
    const int64_t pieces = lanes / std::gcd<int64_t>(length, lanes);
    return cost(length * runs, kPoint + kPiece * static_cast<double>(pieces + 1)) <
           static_cast<double>(runs) * cost(length, kPoint);
  }

  Loop<2> batch_;
  std::optional<int> outer_axis_;  // whose runs are strung together
};

}  // namespace planish::cpu::fft
