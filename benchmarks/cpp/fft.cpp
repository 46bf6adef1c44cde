// Times random complex64 FFTs through the C++ API, on one thread, beside FFTW's measured plans:
// `bench_fft SEED COUNT`.
#include <fftw3.h>

#include <bit>
#include <cmath>
#include <complex>
#include <cstdio>
#include <memory>
#include <string>

#include "timing.h"

namespace {

using namespace planish;

constexpr double kLargestPoints = 1 << 22;
constexpr double kPlanningSeconds = 2;

struct Job {
  Dims shape;
  int axis;
};

// A third of the lengths are powers of two, a third smooth, and a third anything.
Job draw(std::mt19937& random) {
  const auto log_uniform = [&](double largest) {
    return static_cast<int64_t>(std::pow(largest, std::uniform_real_distribution()(random)));
  };
  const int64_t points = log_uniform(kLargestPoints);
  const int64_t any = log_uniform(static_cast<double>(points)) + 1;
  const int64_t lengths[] = {static_cast<int64_t>(std::bit_floor<uint64_t>(any)),
                             next_fast_len(any), any};
  const int64_t n = lengths[random() % 3];
  const int64_t lines = std::max<int64_t>(points / n, 1);
  return random() % 4 == 0 ? Job{{n, lines}, 0} : Job{{lines, n}, 1};
}

double relative_difference(const Array& a, const Array& b) {
  double difference = 0;
  double total = 0;
  for (int64_t index = 0; index < a.size(); ++index) {
    const std::complex<float> value = a.data<std::complex<float>>()[index];
    difference += std::norm(value - b.data<std::complex<float>>()[index]);
    total += std::norm(value);
  }
  return std::sqrt(difference / total);
}

// Prints a row, and returns how many times as fast as FFTW we are.
double race(const Job& job) {
  const Array x = Array::empty(job.shape, DType::complex64);
  const Array ours = Array::empty(job.shape, DType::complex64);
  const Array theirs = Array::empty(job.shape, DType::complex64);
  const auto dimension = [&](int axis) {
    return fftwf_iodim64{x.shape()[axis], x.strides()[axis], x.strides()[axis]};
  };
  const fftwf_iodim64 line = dimension(job.axis);
  const fftwf_iodim64 batch = dimension(1 - job.axis);
  const std::unique_ptr<fftwf_plan_s, decltype(&fftwf_destroy_plan)> plan(
      fftwf_plan_guru64_dft(1, &line, 1, &batch, x.data<fftwf_complex>(),
                            theirs.data<fftwf_complex>(), FFTW_FORWARD, FFTW_MEASURE),
      fftwf_destroy_plan);
  x.assign(noise(job.shape, DType::complex64));

  const double our_time =
      microseconds_each([&] { return fft(x, {.axis = job.axis}, {.out = &ours}); });
  const double their_time = microseconds_each([&] {
    fftwf_execute(plan.get());
    return 0;
  });
  if (!(relative_difference(ours, theirs) < 2e-6)) throw std::runtime_error("the results differ");
  std::printf("| %s x %s, axis %d | %.3f | %.3f | %.2f |\n", std::to_string(job.shape[0]).c_str(),
              std::to_string(job.shape[1]).c_str(), job.axis, our_time, their_time,
              their_time / our_time);
  return their_time / our_time;
}

}  // namespace

int main(int argument_count, char** arguments) try {
  if (argument_count != 3) throw std::invalid_argument("usage: bench_fft SEED COUNT");
  std::mt19937 random(std::stoul(arguments[1]));
  const int count = std::stoi(arguments[2]);
  set_num_threads(1);
  fftwf_set_timelimit(kPlanningSeconds);

  std::printf("| case | planish, us | FFTW, us | speed-up |\n|---|---|---|---|\n");
  double sum_of_logs = 0;
  for (int index = 0; index < count; ++index) sum_of_logs += std::log(race(draw(random)));
  std::printf("\nSpeed-up: geometric mean %.2f\n", std::exp(sum_of_logs / count));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
