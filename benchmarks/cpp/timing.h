// What the C++ benchmarks share.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <random>

#include "planish/planish.h"

// Normal values of a floating or complex dtype.
inline planish::Array noise(const planish::Dims& shape,
                            planish::DType dtype = planish::DType::float32) {
  using namespace planish;
  std::minstd_rand generator(std::random_device{}());
  std::normal_distribution<float> normal;
  const bool is_complex = kind_of(dtype) == DTypeKind::complex;
  const Array values = Array::empty(shape, is_complex ? DType::complex64 : DType::float32);
  std::generate_n(values.data<float>(), values.size() * (is_complex ? 2 : 1),
                  [&] { return normal(generator); });
  return cast(values, dtype);
}

// The median of seven runs, each of at least 5 ms.
template <class Call>
double microseconds_each(const Call& call) {
  const auto run = [&](int64_t repeats) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      const auto result = call();
      asm volatile("" : : "g"(&result) : "memory");
    }
    planish::synchronize();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
  };
  run(1);
  int64_t repeats = 1;
  while (run(repeats) < 5000) repeats *= 2;
  std::array<double, 7> samples{};
  for (double& sample : samples) sample = run(repeats) / static_cast<double>(repeats);
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}
