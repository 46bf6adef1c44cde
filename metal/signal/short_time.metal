// Short-time transforms, as load and store stages of the FFT's pass (fft/memory.h). A line is one
// frame, and the innermost axis of the batch counts a clip's frames:
//
//   stft[f] = rfft(window * pad(clip)[start + f * hop :][:length]), or abs() of that to a power
//   mels[f] = log(weights @ abs(stft[f]) ** exponent)
//   istft   = overlap_add(window * irfft(spectrum)) / overlap_add(window ** 2)
//
// The last two keep a group's frames in threadgroup memory, and sum them there.
#include <metal_stdlib>

#include "common/padding.h"
#include "fft/pass.h"
#include "signal/sums.h"

using namespace planish;
using namespace planish::fft_pass;
using namespace planish::signal_kernels;

constant bool kKeepsPower [[function_constant(18)]];
constant uint kExponentKind [[function_constant(19)]];  // a spectrogram::Exponent
constant bool kTakesLog [[function_constant(20)]];

// Pads the clip and applies the window. Edges are frames that reach past an end of the clip.
struct FrameLoad {
  MemoryLoad memory;
  constant FrameArguments* frames;
  device const float* window;

  enum { kMayReadBins = false, kHasEdges = true };

  PLANISH_INLINE long start_of(Line line) const thread {
    return frames->start + (memory.arguments->first_position + line.position) * frames->hop;
  }

  PLANISH_INLINE bool is_edge(Line line) const thread {
    return start_of(line) < 0 || start_of(line) + frames->length > frames->samples;
  }

  PLANISH_INLINE float padded(Line line, int sample, bool wanted) const thread {
    constant Operand& input = memory.arguments->input;
    const long source = extended_frame(start_of(line) + sample, frames->samples, frames->padding);
    const long first = (input.offset + line.input) * (kLoadForm == kComplex ? 2 : 1);
    return read_part(memory.values, first + (source - start_of(line)) * input.step,
                     wanted && source >= 0);
  }

  PLANISH_INLINE Point read(Line line, Index index, bool wanted, bool as_edge) const thread {
    if (!as_edge) return memory.stored(line, index, wanted);
    const bool exists = wanted && memory.elements_from(index) > 0;
    if (kLoadForm == kReal) return {padded(line, index.value(), exists), 0.0f};
    return {padded(line, 2 * index.value(), exists), padded(line, 2 * index.value() + 1, exists)};
  }

  // The window has no weights for Bluestein's padding.
  PLANISH_INLINE Point weigh(Index index, Point value) const thread {
    const bool exists = !has(kLoadOptions, kChirp) || index.value() < int(memory.arguments->points);
    if (kLoadForm == kReal) return {value.re * (exists ? window[index.times(1)] : 0.0f), 0.0f};
    const float2 weights = exists ? ((device const float2*)window)[index.times(1)] : float2(0.0f);
    return {value.re * weights.x, value.im * weights.y};
  }
};

// A group that adds frames up starts with those before its own that reach into them.
PLANISH_INLINE long frame_with_halo(constant FrameArguments& frames, Line line) {
  return long(line.position - line.position / kLines * frames.halo) - long(frames.halo);
}

// Reads those frames. In place of one that the clip lacks it reads another, which is never summed.
struct HaloLoad {
  MemoryLoad memory;
  constant FrameArguments* frames;

  enum { kMayReadBins = true, kHasEdges = false };
  PLANISH_INLINE bool is_edge(Line) const thread { return false; }
  PLANISH_INLINE Point weigh(Index, Point value) const thread { return value; }

  PLANISH_INLINE Point read(Line line, Index index, bool wanted, bool as_edge) const thread {
    const long frame = metal::clamp(frame_with_halo(*frames, line), long(0), frames->count - 1);
    line.input += (frame - line.position) * memory.arguments->input.strides[0];
    return memory.read(line, index, wanted, as_edge);
  }
};

// Leaves each line in a row of threadgroup memory.
struct RowStore {
  threadgroup float* rows;
  uint pitch;

  enum { kIsShared = true };

  PLANISH_INLINE void write(Line line, Index index, Point value) const thread {
    const int place = int(line.in_group * pitch) + elements_in_point(kStoreForm) * index.value();
    rows[place] = value.re;
    if (kStoreForm == kPairs) rows[place + 1] = value.im;
  }
};

template <class Store>
struct PowerStore {
  Store next;
  float exponent;

  enum { kIsShared = Store::kIsShared };

  PLANISH_INLINE void write(Line line, Index index, Point bin) const thread {
    PLANISH_CONSTANT_IF (kKeepsPower) bin.re = spectrogram::power_of(bin, kExponentKind, exponent);
    next.write(line, index, bin);
  }
};

kernel void stft(device const float* input [[buffer(0)]], device float* output [[buffer(1)]],
                 device const float2* twiddles [[buffer(2)]],
                 device const float2* filter [[buffer(3)]],
                 device const float2* chirp [[buffer(4)]], device const uint* powers [[buffer(5)]],
                 constant Arguments& arguments [[buffer(6)]],
                 constant FrameArguments& frames [[buffer(7)]],
                 device const float* window [[buffer(8)]],
                 threadgroup float2* shared [[threadgroup(0)]],
                 uint group [[threadgroup_position_in_grid]],
                 uint thread_index [[thread_index_in_threadgroup]]) {
  run_pass(FrameLoad{{&arguments, input, nullptr}, &frames, window},
           PowerStore<MemoryStore>{{&arguments, output, nullptr}, frames.exponent},
           {twiddles, filter, chirp, powers}, arguments, shared, group, thread_index);
}

// Ends a spectrogram whose frames take several passes.
kernel void stft_power(
    device const float* input [[buffer(0)]], device float* output [[buffer(1)]],
    device const float2* twiddles [[buffer(2)]], device const float2* filter [[buffer(3)]],
    device const float2* chirp [[buffer(4)]], device const uint* powers [[buffer(5)]],
    constant Arguments& arguments [[buffer(6)]], constant FrameArguments& frames [[buffer(7)]],
    threadgroup float2* shared [[threadgroup(0)]], uint group [[threadgroup_position_in_grid]],
    uint thread_index [[thread_index_in_threadgroup]]) {
  run_pass(MemoryLoad{&arguments, input, nullptr},
           PowerStore<MemoryStore>{{&arguments, output, nullptr}, frames.exponent},
           {twiddles, filter, chirp, powers}, arguments, shared, group, thread_index);
}

kernel void mel_spectrogram(
    device const float* input [[buffer(0)]], device float* output [[buffer(1)]],
    device const float2* twiddles [[buffer(2)]], device const float2* filter [[buffer(3)]],
    device const float2* chirp [[buffer(4)]], device const uint* powers [[buffer(5)]],
    constant Arguments& arguments [[buffer(6)]], constant FrameArguments& frames [[buffer(7)]],
    device const float* window [[buffer(8)]], device const spectrogram::Band* bands [[buffer(9)]],
    device const float* weights [[buffer(10)]], threadgroup float2* shared [[threadgroup(0)]],
    uint group [[threadgroup_position_in_grid]],
    uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup float* rows = (threadgroup float*)shared;
  run_pass(FrameLoad{{&arguments, input, nullptr}, &frames, window},
           PowerStore<RowStore>{{rows, frames.row_pitch}, frames.exponent},
           {twiddles, filter, chirp, powers}, arguments, shared, group, thread_index);

  // Neighbouring threads take the same filter of neighbouring frames, so their loops are as long.
  const Line line = locate(arguments, group, thread_index % kLines);
  if (!line.exists) return;
  output += arguments.output.offset + line.output;
  for (uint mel = thread_index / kLines; mel < frames.mels; mel += kThreadsPerLine) {
    output[long(mel) * arguments.output.step] =
        mel_level(rows + line.in_group * frames.row_pitch, bands[mel], weights, frames, kTakesLog);
  }
}

kernel void istft(device const float* input [[buffer(0)]], device float* output [[buffer(1)]],
                  device const float2* twiddles [[buffer(2)]],
                  device const float2* filter [[buffer(3)]],
                  device const float2* chirp [[buffer(4)]], device const uint* powers [[buffer(5)]],
                  constant Arguments& arguments [[buffer(6)]],
                  constant FrameArguments& frames [[buffer(7)]],
                  device const float* window [[buffer(8)]],
                  threadgroup float2* shared [[threadgroup(0)]],
                  uint group [[threadgroup_position_in_grid]],
                  uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup float* rows = (threadgroup float*)shared;
  run_pass(HaloLoad{{&arguments, input, nullptr}, &frames}, RowStore{rows, frames.row_pitch},
           {twiddles, filter, chirp, powers}, arguments, shared, group, thread_index);

  // The samples from the start of the group's first own frame to the start of the next group's.
  const Line line = locate(arguments, group, 0);
  const long first = frame_with_halo(frames, line);
  const RowRange held = {int(metal::max(-first, long(0))),
                         int(metal::clamp(frames.count - first, long(0), long(kLines)))};
  output += arguments.output.offset + line.output;
  for (uint sample = frames.halo * frames.hop + thread_index; sample < kLines * frames.hop;
       sample += kLines * kThreadsPerLine) {
    const long position = frames.start + first * frames.hop + sample;
    if (position < 0 || position >= frames.samples) continue;
    output[position * arguments.output.step] = overlap_sum(rows, held, window, frames, sample);
  }
}
