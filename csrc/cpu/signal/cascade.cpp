#include "cpu/signal/cascade.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "cpu/isa.h"

namespace planish::cpu::signal {
namespace {

constexpr double kSectionNanoseconds = 0.8;  // for a vector of samples

// Filters `count` segments of each line from `first`, which all have this length.
template <class T>
void run_segments(const cascade::Pass& pass, int64_t first, int64_t count, int64_t length) {
  const auto& simd = kernels<CascadeKernels<T>>();
  const int lanes = simd.lanes;
  const int64_t all = pass.input.shape()[0] * count;
  const int64_t sections = std::ssize(pass.sections);
  const int64_t order = 2 * sections;
  const auto run_groups = [&](int64_t begin, int64_t end) {
    const Scratch room(order * lanes * sizeof(double));
    for (int64_t group = begin; group < end; ++group) {
      const auto used = static_cast<int>(std::min<int64_t>(lanes, all - group * lanes));
      Segments<T> job{pass.sections.data(), sections, room.as<double>(), length,
                      pass.output != nullptr ? used : 0};
      double* states[Segments<T>::kMostLanes] = {};
      // Spare lanes repeat the last segment.
      for (int lane = 0; lane < lanes; ++lane) {
        const int64_t item = group * lanes + std::min(lane, used - 1);
        const int64_t line = item / count;
        const int64_t segment = first + item % count;
        const int64_t start = line * pass.input.shape()[1] + segment * pass.segment_length;
        job.inputs[lane] = pass.input.data<T>() + start;
        if (pass.output != nullptr) job.outputs[lane] = pass.output->data<T>() + start;
        states[lane] = &pass.states[(line * pass.segments + segment) * order];
        for (int64_t i = 0; i < order; ++i) job.states[i * lanes + lane] = states[lane][i];
      }
      simd.filter(job);
      for (int lane = 0; pass.wants_states && lane < used; ++lane) {
        for (int64_t i = 0; i < order; ++i) states[lane][i] = job.states[i * lanes + lane];
      }
    }
  };
  parallel_for(ceil_div(all, lanes), kSectionNanoseconds * static_cast<double>(length * sections),
               run_groups);
}

}  // namespace

void run_cascade(const cascade::Pass& pass) {
  const auto run =
      pass.input.dtype() == DType::float64 ? run_segments<double> : run_segments<float>;
  const int64_t last = pass.segments - 1;
  run(pass, 0, last, pass.segment_length);
  run(pass, last, 1, pass.input.shape()[1] - last * pass.segment_length);
}

}  // namespace planish::cpu::signal
