// How every convolution shader reads its input and writes its result.
#pragma once

#include <metal_stdlib>

#include "common/activations.h"
#include "common/padding.h"
#include "conv/arguments.h"

// Each shader's own constants start at index 9.
constant uint kFlags [[function_constant(0)]];
constant uint kPaddingMode [[function_constant(1)]];
constant uint kPre [[function_constant(2)]];
constant uint kPost [[function_constant(3)]];
constant uint kStride [[function_constant(4)]];
constant uint kPhases [[function_constant(5)]];
constant uint kOutputStep [[function_constant(6)]];
// The frame strides of x and y, or kAnyStride or kShortStride where only the arguments have them.
constant uint kInputFrameStride [[function_constant(7)]];
constant uint kOutputFrameStride [[function_constant(8)]];

namespace planish {

constant constexpr long kLongestRun = 1 << 30;

inline bool has(uint flag) { return (kFlags & flag) != 0; }

inline uint blocks_of(uint count, uint block) { return (count + block - 1) / block; }

// Exact while their product is under 2^31.
inline uint quotient(uint value, Divisor by) { return metal::mulhi(2 * value, by.multiplier); }
inline uint modulo(uint value, Divisor by) { return value - quotient(value, by) * by.count; }

inline long frame_stride(uint known, long given) {
  return known == kAnyStride ? given : known == kShortStride ? long(uint(given)) : long(known);
}

// For a long sum this is Kahan's: what one addition loses goes into the next.
struct RunningSum {
  float total;
  float excess;

  void add(float value) thread {
    const float corrected = has(kIsLongSum) ? value - excess : value;
    const float next = total + corrected;
    excess = metal::isfinite(next) ? (next - total) - corrected : 0.0f;
    total = next;
  }
};

// Columns are numbered so that neighbours are neighbours in the result too.
struct Column {
  uint output;
  uint phase;
};

inline Column column_at(uint column, uint outputs) {
  if (kPhases == 1) return {column, 0};
  if (has(kOutputChannelsFastest)) return {column % outputs, column / outputs};
  return {column / kPhases, column % kPhases};
}

inline float raw_padding() { return root_of_activation(kPre); }

inline ActivationParameters<float> parameters_of(constant ConvActivation& activation,
                                                 bool is_by_channel, device const float* table,
                                                 uint channel) {
  if (!is_by_channel) return {activation.alpha, activation.gain};
  return {table[activation.alphas_offset + channel], table[activation.gains_offset + channel]};
}

// One channel of one item of x.
struct InputLine {
  long offset;
  ActivationParameters<float> parameters;
  float centre;
  float scale;
  float shift;

  float normalized(float value) const thread {
    return has(kHasFactors) ? (value - centre) * scale + shift : value;
  }
};

// A line from one position on. Its frames [first, first + count) are inside x.
struct InputRun {
  InputLine line;
  long start;
  uint first;
  uint count;
};

// One column of one item of the result, from one frame on.
struct OutputLine {
  long offset;
  long residual_offset;
  long operand_offset;
  long start;  // the position in y of that frame
  float bias;
  ActivationParameters<float> parameters;
};

// A line of the result whose frames [first, first + count) are inside y.
struct OutputRun {
  OutputLine line;
  uint first;
  uint count;

  bool has(int frame) const thread { return uint(frame) - first < count; }
};

// What is combined with one result. It is read apart from the write, so that a kernel can ask for
// several values before it waits for one.
struct Terms {
  float residual;
  float operand;
};

inline bool has_operand() { return has(kAddsOperand | kMultipliesByOperand); }

inline long offset_in(constant ConvSignal& signal, long item, uint channel, long frame) {
  return signal.offset + item * signal.item + channel * signal.channel + frame * signal.frame;
}

// The buffers of a norm's factors.
struct Factors {
  device const float* centres;
  device const float* scales;
  device const float* shifts;
};

// A buffer that the flags say is absent is some other buffer, and is never read.
template <class T>
struct Operands {
  device const T* x;
  device const T* bias;
  device const T* residual;
  device T* y;
  device const float* pre_alphas;
  device const float* post_alphas;
  device const T* operand;
  Factors factors;
  constant ConvArguments* args;
  long item;

  InputLine input_line(uint channel) const thread {
    InputLine line = {offset_in(args->x, item, channel, 0),
                      parameters_of(args->pre, has(kHasPreAlphas), pre_alphas, channel)};
    if (has(kHasFactors)) {
      const long place = item * args->factors.item + channel;
      line.centre = factors.centres[args->factors.centre_offset + place];
      line.scale = factors.scales[args->factors.scale_offset + place];
      line.shift = factors.shifts[args->factors.shift_offset + place];
    }
    return line;
  }

  long input_stride() const thread { return frame_stride(kInputFrameStride, args->x.frame); }

  // Where in a line the value at `position` lies, or false for a zero of the padding.
  bool locate(long position, thread long& offset) const thread {
    const long frame =
        kPaddingMode == kPadZeros ? position : padded_frame(position, args->x_frames, kPaddingMode);
    offset = frame * input_stride();
    return ulong(frame) < ulong(args->x_frames);
  }

  // x, padded with what pre() turns into zeros.
  float read_raw(InputLine line, long position) const thread {
    long offset;
    return locate(position, offset) ? line.normalized(float(x[line.offset + offset]))
                                    : raw_padding();
  }

  InputRun input_run(InputLine line, long start) const thread {
    const uint first = uint(metal::clamp(-start, long(0), long(kLongestRun)));
    const uint end = uint(metal::clamp(args->x_frames - start, long(0), long(kLongestRun)));
    return {line, start, first, end - first};
  }

  // The same, in fewer instructions when `frame` is known at specialisation.
  float read_raw(InputRun run, long frame) const thread {
    if (kPaddingMode != kPadZeros || frame >= kLongestRun)
      return read_raw(run.line, run.start + frame);
    device const T* source = x + (run.line.offset + run.start * input_stride());
    return uint(frame) - run.first < run.count
               ? run.line.normalized(float(source[frame * input_stride()]))
               : raw_padding();
  }

  float read(InputRun run, long frame) const thread {
    return activate(kPre, read_raw(run, frame), run.line.parameters);
  }

  long result_stride() const thread { return frame_stride(kOutputFrameStride, args->y.frame); }

  OutputLine output_line(uint group, uint column, long first_frame) const thread {
    const Column place = column_at(column, args->outputs);
    const uint channel = group * args->outputs + place.output;
    const long start = args->output_start + first_frame * kOutputStep + place.phase;
    return {offset_in(args->y, item, channel, 0) + start * result_stride(),
            offset_in(args->residual, item, channel, start),
            offset_in(args->operand, item, channel, start),
            start,
            has(kHasBias) ? float(bias[args->bias_offset + channel]) : 0.0f,
            parameters_of(args->post, has(kHasPostAlphas), post_alphas, channel)};
  }

  // Here and below, frames count from the line's first.
  bool is_in_result(OutputLine line, long frame) const thread {
    return ulong(line.start + frame * kOutputStep) < ulong(args->y_frames);
  }

  Terms terms_if(bool is_inside, OutputLine line, long frame) const thread {
    const long added = line.residual_offset + frame * (kOutputStep * args->residual.frame);
    const long other = line.operand_offset + frame * (kOutputStep * args->operand.frame);
    return {has(kHasResidual) && is_inside ? float(residual[added]) : 0.0f,
            has_operand() && is_inside ? float(operand[other]) : 0.0f};
  }

  Terms terms_at(OutputLine line, long frame) const thread {
    return terms_if(is_in_result(line, frame), line, frame);
  }

  long distance_of(long frames) const thread { return frames * kOutputStep * result_stride(); }

  void write_if(bool is_inside, OutputLine line, device T* place, float sum,
                Terms terms) const thread {
    float value = activate(kPost, sum + line.bias, line.parameters);
    if (has(kHasResidual)) value += terms.residual;
    if (has(kAddsOperand)) value += terms.operand;
    if (has(kMultipliesByOperand)) value *= terms.operand;
    if (is_inside) *place = T(value);
  }

  // Leaves out a frame that lies beyond the ends of y.
  void write(OutputLine line, long frame, float sum, Terms terms) const thread {
    write_if(is_in_result(line, frame), line, y + line.offset + distance_of(frame), sum, terms);
  }

  OutputRun output_run(OutputLine line) const thread {
    const long step = metal::max(kOutputStep, 1u);
    const long first = metal::clamp((step - 1 - line.start) / step, long(0), long(kLongestRun));
    const long end = (args->y_frames + step - 1 - line.start) / step;
    return {line, uint(first), uint(metal::clamp(end - first, long(0), long(kLongestRun)))};
  }

  // These two take fewer instructions than the forms above, and skip a negative frame.
  Terms terms_at(OutputRun run, int frame) const thread {
    return terms_if(run.has(frame), run.line, uint(frame));
  }

  void write(OutputRun run, int frame, float sum, Terms terms) const thread {
    write_if(run.has(frame), run.line, y + run.line.offset + distance_of(uint(frame)), sum, terms);
  }

  // Frames first, first + step, and so on.
  template <int Count>
  PLANISH_INLINE void write_run(OutputLine line, long first, long step,
                                thread const float* sums) const thread {
    Terms terms[Count];
    PLANISH_UNROLL
    for (int i = 0; i < Count; ++i) terms[i] = terms_at(line, first + i * step);
    device T* place = y + line.offset + distance_of(first);
    PLANISH_UNROLL
    for (int i = 0; i < Count; ++i, place += distance_of(step)) {
      // Only a step over 1 can start before y, and a test of one end is quicker.
      const long frame = first + i * step;
      write_if(kOutputStep == 1 ? frame < args->y_frames - line.start : is_in_result(line, frame),
               line, place, sums[i], terms[i]);
    }
  }
};

// Where the first tap of a column and an input lies in the weights as the caller has them.
inline long first_weight(constant ConvArguments& args, uint group, uint column, uint input) {
  const Column place = column_at(column, args.outputs);
  return args.weights.offset + group * args.weights.group + place.output * args.weights.output +
         input * args.weights.input + place.phase;
}

// Which of the weights' spectra is that of a column's first input.
inline long first_spectrum(constant ConvArguments& args, uint group, uint column) {
  const Column place = column_at(column, args.outputs);
  return ((long(group) * args.outputs + place.output) * kPhases + place.phase) * args.inputs;
}

}  // namespace planish
