#include "cpu/signal/cascade.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "cpu/isa.h"

namespace planish::cpu::signal {
namespace {

constexpr double kSectionNanoseconds = 0.8;   // for a vector of samples
constexpr double kProductNanoseconds = 0.15;  // likewise

// Its product with any float32 is not subnormal, and so not slow.
constexpr double kLeastWeight = 1e-250;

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

// A sample's weights are the states that an impulse leaves, after as many steps as follow it.
Table<double> state_weights(const cascade::Pass& pass, int lanes) {
  const int64_t order = 2 * std::ssize(pass.sections);
  Table<double> weights(pass.segment_length * order);
  std::vector<double> states(order);
  for (int64_t time = pass.segment_length - 1; time >= 0; --time) {
    double sample = time == pass.segment_length - 1 ? 1 : 0;
    double* column = &weights[time / lanes * lanes * order + time % lanes];
    for (int64_t i = 0; i < order; i += 2) {
      sample = filter_sample(pass.sections[i / 2], sample, states[i], states[i + 1]);
      if (std::abs(states[i]) + std::abs(states[i + 1]) < kLeastWeight)
        states[i] = states[i + 1] = 0;
      column[i * lanes] = states[i];
      column[(i + 1) * lanes] = states[i + 1];
    }
  }
  return weights;
}

template <class T>
void sum_end_states(const cascade::Pass& pass) {
  constexpr int kSegments = StateSums<T>::kSegments;
  const auto& simd = kernels<CascadeKernels<T>>();
  const Table<double> weights = state_weights(pass, simd.lanes);
  const int64_t order = 2 * std::ssize(pass.sections);
  const int64_t in_line = pass.segments - 1;
  const int64_t all = pass.input.shape()[0] * in_line;
  const auto sum_groups = [&](int64_t begin, int64_t end) {
    for (int64_t group = begin; group < end; ++group) {
      StateSums<T> job{weights.data(), order, pass.segment_length};
      // Spare rows repeat the last segment.
      for (int row = 0; row < kSegments; ++row) {
        const int64_t item = std::min(group * kSegments + row, all - 1);
        const int64_t line = item / in_line;
        const int64_t segment = item % in_line;
        job.inputs[row] =
            pass.input.data<T>() + line * pass.input.shape()[1] + segment * pass.segment_length;
        job.states[row] = &pass.states[(line * pass.segments + segment) * order];
      }
      simd.sum_states(job);
    }
  };
  const auto products = static_cast<double>(kSegments * pass.segment_length * order);
  parallel_for(ceil_div(all, kSegments), kProductNanoseconds * products / simd.lanes, sum_groups);
}

}  // namespace

bool are_enough_lines(int64_t lines) {
  constexpr int64_t kThreads = 8;
  return lines >= kThreads * kernels<CascadeKernels<float>>().lanes;
}

void find_end_states(const cascade::Pass& pass) {
  (pass.input.dtype() == DType::float64 ? sum_end_states<double> : sum_end_states<float>)(pass);
}

void run_cascade(const cascade::Pass& pass) {
  const auto run =
      pass.input.dtype() == DType::float64 ? run_segments<double> : run_segments<float>;
  const int64_t last = pass.segments - 1;
  run(pass, 0, last, pass.segment_length);
  run(pass, last, 1, pass.input.shape()[1] - last * pass.segment_length);
}

}  // namespace planish::cpu::signal
