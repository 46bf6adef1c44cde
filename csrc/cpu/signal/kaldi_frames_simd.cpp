#include "cpu/lane_sum.h"
#include "cpu/signal/kaldi_frames.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

// Calls body(index, count, read) along a frame. read(values) gives `count` from the index.
template <class T, class Body>
PLANISH_INLINE void along(int64_t length, const Body& body) {
  int64_t index = 0;
  for (; index + kLanes<T> <= length; index += kLanes<T>) {
    body(index, kLanes<T>, [&](const T* values) { return load<Vec<T>>(values + index); });
  }
  body(index, length - index,
       [&](const T* values) { return load_first<Vec<T>>(values + index, length - index); });
}

template <class T>
T energy_of(const T* values, int64_t length, T mean) {
  Vec<T> sums{};
  const Vec<T> ones = splat<Vec<T>>(1);
  along<T>(length, [&](int64_t, int64_t count, auto read) {
    const Vec<T> centred = read(values) - mean * load_first<Vec<T>>(&ones, count);
    sums += centred * centred;
  });
  return sum_of_lanes(sums);
}

template <class T>
void prepare(const kaldi::Frames<T>& given, const T* audio, const T* window, int64_t first,
             int64_t count, T* rows, T* energies) {
  const kaldi::Frames<T> framing = given;
  const int64_t length = framing.length;
  for (int64_t frame = 0; frame < count; ++frame) {
    const T* clip = audio + (first + frame) / framing.frames * framing.samples;
    const int64_t start = framing.start + (first + frame) % framing.frames * framing.hop;
    T* row = rows + frame * framing.row_length;
    // A frame that passes an end is gathered in the spare row after the last.
    T* gathered = rows + count * framing.row_length;
    const bool is_inside = start >= 0 && start + length <= framing.samples;
    for (int64_t index = 0; !is_inside && index < length; ++index) {
      gathered[index] = clip[kaldi::mirrored(start + index, framing.samples)];
    }
    const T* samples = is_inside ? clip + start : gathered;

    Vec<T> sums{};
    along<T>(length, [&](int64_t, int64_t, auto read) { sums += read(samples); });
    const T mean = framing.removes_mean != 0 ? sum_of_lanes(sums) / static_cast<T>(length) : 0;
    row[0] = window[0] * (samples[0] - mean) * (1 - framing.emphasis);
    along<T>(length - 1, [&](int64_t index, int64_t lanes, auto read) {
      const Vec<T> emphasised =
          (read(samples + 1) - mean) - framing.emphasis * (read(samples) - mean);
      store_first(row + 1 + index, emphasised * read(window + 1), lanes);
    });
    std::memset(row + length, 0, (framing.row_length - length) * sizeof(T));

    if (framing.energy == kaldi::kNoEnergy) continue;
    const T energy = framing.energy == kaldi::kEnergyOfCentred ? energy_of(samples, length, mean)
                                                               : energy_of(row, length, T{0});
    energies[frame] = static_cast<T>(
        __builtin_log(energy < framing.least_energy ? framing.least_energy : energy));
  }
}

template <class T>
constexpr signal::KaldiKernels<T> kKernels = {prepare<T>};

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(signal::KaldiKernels, kKernels)

}  // namespace planish::cpu
