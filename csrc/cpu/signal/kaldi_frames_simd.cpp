#include "cpu/lane_sum.h"
#include "cpu/signal/kaldi_frames.h"
#include "cpu/signal/kernels.h"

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
PLANISH_INLINE T mean_of(const T* samples, int64_t length) {
  Vec<T> sums{};
  along<T>(length, [&](int64_t, int64_t, auto read) { sums += read(samples); });
  return sum_of_lanes(sums) / static_cast<T>(length);
}

// The first sample stands in for the one before it.
template <class T>
PLANISH_INLINE void emphasise(const T* samples, int64_t length, T mean, T emphasis, const T* window,
                              T* row) {
  const auto write = [&](int64_t index, Vec<T> now, Vec<T> before, Vec<T> weights) {
    store(row + index, ((now - mean) - emphasis * (before - mean)) * weights);
  };
  const int64_t head = std::min<int64_t>(length, kLanes<T>);
  const auto first = load_first<Vec<T>>(samples, head);
  write(0, first, shuffle(first, first, [](int lane) { return lane > 0 ? lane - 1 : 0; }),
        load_first<Vec<T>>(window, head));
  along<T>(length - head, [&](int64_t index, int64_t count, auto read) {
    if (count == 0) return;
    write(head + index, read(samples + head), read(samples + head - 1), read(window + head));
  });
}

template <class T>
void prepare(const kaldi::Frames<T>& given, const T* audio, const T* window, int64_t first,
             int64_t count, T* rows, T* energies) {
  const kaldi::Frames<T> framing = given;
  const int64_t length = framing.length;

  // The means come first, since the processor can overlap their sums only with one another.
  const T* frames[signal::kMostLanes];
  T means[signal::kMostLanes];
  const T* clip = audio + first / framing.frames * framing.samples;
  int64_t in_clip = first % framing.frames;
  for (int64_t frame = 0; frame < count; ++frame) {
    const int64_t start = framing.start + in_clip * framing.hop;
    // A frame that passes an end is gathered in the row after its own.
    T* gathered = rows + (frame + 1) * framing.row_length;
    const bool is_inside = start >= 0 && start + length <= framing.samples;
    for (int64_t index = 0; !is_inside && index < length; ++index) {
      gathered[index] = clip[kaldi::mirrored(start + index, framing.samples)];
    }
    frames[frame] = is_inside ? clip + start : gathered;
    means[frame] = framing.removes_mean != 0 ? mean_of(frames[frame], length) : 0;
    if (++in_clip < framing.frames) continue;
    in_clip = 0;
    clip += framing.samples;
  }

  for (int64_t frame = 0; frame < count; ++frame) {
    const T* samples = frames[frame];
    const T mean = means[frame];
    T* row = rows + frame * framing.row_length;
    emphasise(samples, length, mean, framing.emphasis, window, row);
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
