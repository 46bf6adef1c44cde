// What Kaldi does to a frame before its FFT:
//   centred = frame - mean(frame)
//   prepared = window * (centred - emphasis * [centred[0], *centred[:-1]])
#pragma once

#include "common/portable.h"

namespace planish {
namespace kaldi {

enum Energy : uint32_t { kNoEnergy, kEnergyOfCentred, kEnergyOfPrepared };

// Frames are counted through the clips, which are dense. Each becomes a row, padded with zeros.
template <class T>
struct Frames {
  int64_t samples;  // in each clip
  int64_t frames;   // likewise
  int64_t start;    // of each clip's first frame
  int64_t hop;
  int32_t length;
  int32_t row_length;
  uint32_t removes_mean;
  uint32_t energy;
  T emphasis;
  T least_energy;
};

struct Arguments {
  Frames<float> framing;
  int64_t audio_offset;
  int64_t first_frame;
};

// Beyond either end, a clip is mirrored, and its end sample repeats.
PLANISH_INLINE int64_t mirrored(int64_t index, int64_t samples) {
  if (index >= 0 && index < samples) return index;
  const int64_t folded = (index < 0 ? -index - 1 : index) % (2 * samples);
  return folded < samples ? folded : 2 * samples - 1 - folded;
}

}  // namespace kaldi
}  // namespace planish
