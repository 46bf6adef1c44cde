// A tile of samples is transposed so that each vector is one instant of every segment, and stays in
// registers through all the sections. It is short enough that the processor overlaps the chains of
// successive sections.
#include "cpu/lane_sum.h"
#include "cpu/signal/cascade.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using signal::Segments;
using signal::StateSums;
using V = Vec<double>;

constexpr int kWidth = kLanes<double>;
constexpr int kTile = 8;

// A tail would otherwise decay into subnormals, which are slow, and never leave them.
constexpr double kLeastState = 1e-290;
constexpr int64_t kSamplesBetweenFlushes = 64;

template <class T>
void flush_states(const Segments<T>& job) {
  for (int64_t index = 0; index < 2 * job.section_count; ++index) {
    const V state = load<V>(job.states + index * kWidth);
    store(job.states + index * kWidth,
          ((state < kLeastState) & (state > -kLeastState)) ? V{} : state);
  }
}

template <int Count>
PLANISH_INLINE void filter_tile(const Biquad<double>* sections, int64_t count, double* states,
                                V* tile) {
  for (int64_t index = 0; index < count; ++index, states += 2 * kWidth) {
    const Biquad<double> section = sections[index];
    V first = load<V>(states);
    V second = load<V>(states + kWidth);
    unrolled<Count>([&](auto time) __attribute__((always_inline)) {
      tile[time] = filter_sample(section, tile[time], first, second);
    });
    store(states, first);
    store(states + kWidth, second);
  }
}

template <class T>
void filter(const Segments<T>& given) {
  using Stored = Vec<T, kWidth>;
  const Segments<T> job = given;
  int64_t done = 0;
  for (; done + kTile <= job.length; done += kTile) {
    V tile[kTile];
    unrolled<kTile>([&](auto row) __attribute__((always_inline)) {
      const T* source = job.inputs[row % kWidth] + done + row / kWidth * kWidth;
      tile[row] = __builtin_convertvector(load<Stored>(source), V);
    });
    const auto transpose_tile = [&]() __attribute__((always_inline)) {
      unrolled<kTile / kWidth>(
          [&](auto square) __attribute__((always_inline)) { transpose(tile + square * kWidth); });
    };
    transpose_tile();
    filter_tile<kTile>(job.sections, job.section_count, job.states, tile);
    if (done % kSamplesBetweenFlushes == 0) flush_states(job);
    if (job.written == 0) continue;
    transpose_tile();
    unrolled<kTile>([&](auto row) __attribute__((always_inline)) {
      if (row % kWidth >= job.written) return;
      store(job.outputs[row % kWidth] + done + row / kWidth * kWidth,
            __builtin_convertvector(tile[row], Stored));
    });
  }
  for (; done < job.length; ++done) {
    V instant{};
    for (int lane = 0; lane < kWidth; ++lane) instant[lane] = job.inputs[lane][done];
    filter_tile<1>(job.sections, job.section_count, job.states, &instant);
    for (int lane = 0; lane < job.written; ++lane) {
      job.outputs[lane][done] = static_cast<T>(instant[lane]);
    }
  }
  flush_states(job);
}

// Takes `Count` states at a time from `state`, while there are that many.
template <int Count, class T>
PLANISH_INLINE void sum_some_states(const StateSums<T>& job, int64_t& state) {
  constexpr int kSegments = StateSums<T>::kSegments;
  for (; state + Count <= job.order; state += Count) {
    V sums[kSegments][Count] = {};
    const double* weights = job.weights + state * kWidth;
    for (int64_t done = 0; done < job.length; done += kWidth, weights += job.order * kWidth) {
      V samples[kSegments];
      unrolled<kSegments>([&](auto row) __attribute__((always_inline)) {
        samples[row] = __builtin_convertvector(load<Vec<T, kWidth>>(job.inputs[row] + done), V);
      });
      unrolled<Count>([&](auto index) __attribute__((always_inline)) {
        const V weight = keep_in_register(load<V>(weights + index * kWidth));
        unrolled<kSegments>([&](auto row) __attribute__((always_inline)) {
          sums[row][index] += weight * samples[row];
        });
      });
    }
    unrolled<kSegments * Count>([&](auto sum) __attribute__((always_inline)) {
      job.states[sum / Count][state + sum % Count] = sum_of_lanes(sums[sum / Count][sum % Count]);
    });
  }
}

template <class T>
void sum_states(const StateSums<T>& given) {
  const StateSums<T> job = given;
  int64_t state = 0;
  if constexpr (kVectorRegisters >= 32) sum_some_states<8>(job, state);
  sum_some_states<4>(job, state);
  sum_some_states<2>(job, state);
}

template <class T>
constexpr signal::CascadeKernels<T> kKernels = {kWidth, filter<T>, sum_states<T>};

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(signal::CascadeKernels, kKernels)

}  // namespace planish::cpu
