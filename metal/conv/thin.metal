// Convolutions too thin for a matrix product: depthwise, or with few output channels.
//
//   y[o, t] = sum(w[o, c, k] * x[c, t * stride + k * dilation] for c in inputs for k in taps)
//
// A thread computes 8 consecutive frames of one column, so that the taps share its reads. It goes
// through the kernel in stages of up to 32 taps, whose weights it holds in registers. Each stage is
// summed apart, which keeps the rounding error of a long filter small.
#include <metal_stdlib>

#include "conv/operands.h"

using namespace metal;
using namespace planish;

constant uint kTaps [[function_constant(9)]];
constant uint kDilation [[function_constant(10)]];
constant uint kStageTaps [[function_constant(11)]];
constant uint kInputs [[function_constant(12)]];  // in each group
constant uint kColumns [[function_constant(13)]];
// How many inputs are staged at a time: 1 in conv_depthwise, and always a divisor of kInputs.
constant uint kStageInputs [[function_constant(14)]];
constant uint kAllColumns [[function_constant(15)]];  // in all groups; only for conv_depthwise

// Up to this many frames, going frame by frame unrolls into less code than going tap by tap.
constant uint kShortWindow = 128;

// read(i) is the input i frames after the one at the run's first tap.
template <class Read>
PLANISH_INLINE void add_taps(thread RunningSum* totals, thread const float* weights, uint taps,
                             Read read) {
  float sums[kRunFrames] = {};
  const ulong window = ulong(kRunFrames - 1) * kStride + ulong(taps - 1) * kDilation + 1;
  if (window <= kShortWindow && window < kRunFrames * taps) {
    PLANISH_UNROLL
    for (uint i = 0; i < uint(window); ++i) {
      const float value = read(i);
      PLANISH_UNROLL
      for (uint frame = 0; frame < kRunFrames; ++frame) {
        const uint distance = i - frame * kStride;  // wraps before the frame's first tap
        if (distance % kDilation == 0 && distance / kDilation < taps) {
          sums[frame] = fma(weights[distance / kDilation], value, sums[frame]);
        }
      }
    }
  } else {
    PLANISH_UNROLL
    for (uint tap = 0; tap < taps; ++tap) {
      PLANISH_UNROLL
      for (uint frame = 0; frame < kRunFrames; ++frame) {
        const float value = read(long(frame) * kStride + long(tap) * kDilation);
        sums[frame] = fma(weights[tap], value, sums[frame]);
      }
    }
  }
  PLANISH_UNROLL
  for (uint frame = 0; frame < kRunFrames; ++frame) totals[frame].add(sums[frame]);
}

// Calls stage(first input, first tap, taps) over a whole group, with `taps` known at
// specialisation.
template <class Stage>
PLANISH_INLINE void for_each_stage(Stage stage) {
  for (uint input = 0; input < kInputs && kTaps > 0; input += kStageInputs) {
    uint tap = 0;
    for (; tap + kStageTaps <= kTaps; tap += kStageTaps) stage(input, tap, kStageTaps);
    if (kTaps % kStageTaps != 0) stage(input, tap, kTaps % kStageTaps);
  }
}

// A gap after every 8 values puts the lanes' runs in different banks.
inline uint spaced(uint index) { return index + index / kRunFrames; }

inline uint line_length(uint taps) {
  return (32 * kRunFrames - 1) * kStride + (taps - 1) * kDilation + 1;
}

inline uint line_pitch() { return spaced(32 * blocks_of(line_length(kStageTaps), 32)); }

struct StagedRun {
  threadgroup const float* first;

  float operator()(long i) const thread { return first[spaced(uint(i))]; }
};

template <class T>
struct LineStage {
  Operands<T> operands;
  uint group;
  long start;
  device const vec<T, 4>* weights;  // of the column
  threadgroup float* lines;
  uint lane;
  thread RunningSum* totals;

  // Makes a batch of reads before it uses any of them.
  PLANISH_INLINE void stage(uint first_input, uint first_tap, uint taps) const thread {
    constexpr uint kBatch = 40;
    const uint each = blocks_of(line_length(taps), 32);
    PLANISH_UNROLL
    for (uint first = 0; first < kStageInputs * each; first += kBatch) {
      const uint count = min(kBatch, kStageInputs * each - first);
      float values[kBatch];
      PLANISH_UNROLL
      for (uint i = 0; i < count; ++i) {
        const InputLine source =
            operands.input_line(group * kInputs + first_input + (first + i) / each);
        const InputRun run = operands.input_run(source, start + long(first_tap) * kDilation + lane);
        const uint frame = (first + i) % each * 32;
        values[i] = frame + lane < line_length(taps) ? operands.read_raw(run, frame) : 0.0f;
      }
      PLANISH_UNROLL
      for (uint i = 0; i < count; ++i) {
        const uint input = (first + i) / each;
        const InputLine source = operands.input_line(group * kInputs + first_input + input);
        (lines + spaced(lane))[input * line_pitch() + spaced((first + i) % each * 32)] =
            activate(kPre, values[i], source.parameters);
      }
    }
  }

  PLANISH_INLINE void operator()(uint first_input, uint first_tap, uint taps) const thread {
    stage(first_input, first_tap, taps);
    simdgroup_barrier(mem_flags::mem_threadgroup);
    PLANISH_UNROLL
    for (uint input = 0; input < kStageInputs; ++input) {
      // A stage has a multiple of four taps, or one, or all.
      float factors[kMostStageTaps];
      device const vec<T, 4>* fours =
          weights + (ulong(first_input + input) * blocks_of(kTaps, 4) + first_tap / 4);
      PLANISH_UNROLL
      for (uint i = 0; i < taps; i += 4) {
        const float4 four = float4(fours[i / 4]);
        PLANISH_UNROLL
        for (uint k = 0; k < 4; ++k) factors[i + k] = four[k];
        if (kStageTaps == 1) factors[0] = four[first_tap % 4];
      }
      add_taps(totals, factors, taps,
               StagedRun{lines + input * line_pitch() + spaced(kRunFrames) * kStride * lane});
    }
    simdgroup_barrier(mem_flags::mem_threadgroup);
  }
};

// A SIMD-group takes 256 frames of one column. Its input and its results pass through a line of
// threadgroup memory, so that the device's memory is read and written by consecutive frames.
template <class T>
kernel void conv_sliding(
    device const T* x [[buffer(0)]], device const vec<T, 4>* weights [[buffer(1)]],
    device const T* bias [[buffer(2)]], device const T* residual [[buffer(3)]],
    device T* y [[buffer(4)]], device const float* pre_alphas [[buffer(5)]],
    device const float* post_alphas [[buffer(6)]], constant ConvArguments& args [[buffer(7)]],
    device const T* operand [[buffer(8)]], device const float* centres [[buffer(9)]],
    device const float* scales [[buffer(10)]], device const float* shifts [[buffer(11)]],
    threadgroup float* memory [[threadgroup(0)]], uint3 block [[threadgroup_position_in_grid]],
    uint worker [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  const Operands<T> operands = {x,          bias,
                                residual,   y,
                                pre_alphas, post_alphas,
                                operand,    {centres, scales, shifts},
                                &args,      args.first_item_block + block.z};
  const Divisor along = args.group.frame_workers;
  const uint column = (args.first_column_block + block.y) * args.group.column_workers.count +
                      quotient(worker, along);
  const long first_frame =
      ((args.first_frame_block + block.x) * along.count + modulo(worker, along)) *
      (32 * kRunFrames);
  if (column >= args.groups * kColumns || first_frame >= args.frames) return;

  const uint group = column / kColumns;
  threadgroup float* line = memory + worker * kStageInputs * line_pitch();
  const OutputLine result = operands.output_line(group, column % kColumns, first_frame + lane);
  RunningSum totals[kRunFrames] = {};
  for_each_stage(LineStage<T>{operands, group, args.input_start + first_frame * kStride,
                              weights + ulong(column) * kInputs * blocks_of(kTaps, 4), line, lane,
                              totals});

  PLANISH_UNROLL
  for (uint i = 0; i < kRunFrames; ++i) line[spaced(kRunFrames) * lane + i] = totals[i].total;
  simdgroup_barrier(mem_flags::mem_threadgroup);
  float sums[kRunFrames];
  PLANISH_UNROLL
  for (uint i = 0; i < kRunFrames; ++i) sums[i] = line[spaced(32 * i) + spaced(lane)];
  operands.template write_run<kRunFrames>(result, 0, 32, sums);
}

template <class T>
struct DeviceRun {
  Operands<T> operands;
  InputRun run;

  PLANISH_INLINE float operator()(long i) const thread { return operands.read(run, i); }
};

template <class T>
struct ColumnStage {
  Operands<T> operands;
  uint group;
  long start;
  device const T* weights;  // of the column
  thread RunningSum* totals;

  PLANISH_INLINE void operator()(uint input, uint first_tap, uint taps) const thread {
    float factors[kMostStageTaps];
    device const T* first = weights + (ulong(input) * kTaps + first_tap) * kAllColumns;
    PLANISH_UNROLL
    for (uint tap = 0; tap < taps; ++tap) factors[tap] = float(first[ulong(tap) * kAllColumns]);
    const InputLine source = operands.input_line(group * kInputs + input);
    const InputRun run = operands.input_run(source, start + long(first_tap) * kDilation);
    add_taps(totals, factors, taps, DeviceRun<T>{operands, run});
  }
};

// Neighbouring threads take neighbouring columns, and read the device's memory themselves. That
// suits channels-last data, and takes any stride and any number of frames.
template <class T>
kernel void conv_depthwise(
    device const T* x [[buffer(0)]], device const T* weights [[buffer(1)]],
    device const T* bias [[buffer(2)]], device const T* residual [[buffer(3)]],
    device T* y [[buffer(4)]], device const float* pre_alphas [[buffer(5)]],
    device const float* post_alphas [[buffer(6)]], constant ConvArguments& args [[buffer(7)]],
    device const T* operand [[buffer(8)]], device const float* centres [[buffer(9)]],
    device const float* scales [[buffer(10)]], device const float* shifts [[buffer(11)]],
    uint3 block [[threadgroup_position_in_grid]], uint worker [[thread_index_in_threadgroup]]) {
  const Divisor across = args.group.column_workers;
  const Divisor along = args.group.frame_workers;
  const uint row = quotient(worker, across);
  const long item =
      ((args.first_item_block + block.z) << args.group.item_bits) + quotient(row, along);
  const Operands<T> operands = {x,          bias,        residual, y,
                                pre_alphas, post_alphas, operand,  {centres, scales, shifts},
                                &args,      item};
  const uint column = (args.first_column_block + block.y) * across.count + modulo(worker, across);
  const long first_frame =
      ((args.first_frame_block + block.x) * along.count + modulo(row, along)) * kRunFrames;
  if (column >= kAllColumns || first_frame >= args.frames || item >= args.items) return;

  const uint group = column / kColumns;
  const OutputLine result = operands.output_line(group, column % kColumns, first_frame);
  RunningSum totals[kRunFrames] = {};
  for_each_stage(ColumnStage<T>{operands, group, args.input_start + first_frame * kStride,
                                weights + column, totals});
  float sums[kRunFrames];
  PLANISH_UNROLL
  for (uint i = 0; i < kRunFrames; ++i) sums[i] = totals[i].total;
  operands.template write_run<kRunFrames>(result, 0, 1, sums);
}

// clang-format off
template [[host_name("conv_sliding_float32")]] kernel decltype(conv_sliding<float>) conv_sliding<float>;
template [[host_name("conv_sliding_float16")]] kernel decltype(conv_sliding<half>) conv_sliding<half>;
template [[host_name("conv_sliding_bfloat16")]] kernel decltype(conv_sliding<bfloat>) conv_sliding<bfloat>;
template [[host_name("conv_depthwise_float32")]] kernel decltype(conv_depthwise<float>) conv_depthwise<float>;
template [[host_name("conv_depthwise_float16")]] kernel decltype(conv_depthwise<half>) conv_depthwise<half>;
template [[host_name("conv_depthwise_bfloat16")]] kernel decltype(conv_depthwise<bfloat>) conv_depthwise<bfloat>;
// clang-format on
