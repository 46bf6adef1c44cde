// Chooses between a line in each lane and one line at a time, by their planners' costs.
#pragma once

#include <memory>
#include <optional>

#include "cpu/fft/batch_transform.h"
#include "cpu/fft/line_transform.h"

namespace planish::cpu::fft {

// The first `length` points of the operand's first line.
template <class T>
Signal<T> signal_of(const fourier::Operand& operand, int axis, int64_t length) {
  const Array& array = *operand.array;
  Signal<T> signal{.re = array.data(),
                   .im = operand.imaginary != nullptr ? operand.imaginary->data() : array.data(),
                   .part = operand.part_type(),
                   .step = array.strides()[axis] * operand.parts_per_element(),
                   .re_length = length,
                   .im_length = operand.has_imaginary() ? length : 0};
  if (operand.is_interleaved()) signal.im += sizeof(T);
  return signal;
}

// Even samples as real parts, and odd ones as imaginary parts.
template <class T>
Signal<T> in_pairs(Signal<T> real) {
  real.im = real.moved(real.step).re;
  real.step *= 2;
  real.im_length = real.re_length / 2;
  real.re_length -= real.im_length;
  return real;
}

// Makes the plain input and output of a transform those of the complex one under it.
template <class T>
void adapt_to_real(fourier::Kind kind, int64_t length, Signal<T>& input, Signal<T>& output) {
  output.scale *= static_cast<T>(fourier::real_scale(kind, length));
  if (kind == fourier::Kind::from_real && length % 2 == 0) input = in_pairs(input);
  if (kind == fourier::Kind::to_real && length % 2 == 0) output = in_pairs(output);
  if (kind == fourier::Kind::to_real && length % 2 != 0) input.halves_first = true;
}

// What a Transform is chosen and cached by.
struct TransformKey {
  int64_t length;
  Kind kind;
  bool inverse;
  bool is_double;
  uint8_t lines_at_once;  // how many lanes the batch can fill; 0 rules out a line in each lane
  uint8_t strided_sides;  // how many of the input and the output have gaps between points
  uint8_t unused[3] = {};
};

// For runs of `lines` neighbouring lines.
template <class T>
TransformKey key_for(Kind kind, bool inverse, int64_t length, int64_t lines, int strided_sides);

// A transform of one length and kind, complex or real, with its tables. Signals are those of the
// complex transform underneath: a real line of even length is read or written as complex points.
template <class T>
class Transform {
 public:
  // From the cache, or new.
  static std::shared_ptr<const Transform> get(const TransformKey& key);

  explicit Transform(const TransformKey& key);

  // How many lines run() does for the price of one.
  int lines_at_once() const { return across_ ? across_->lanes() : 1; }
  double nanoseconds() const { return nanoseconds_; }
  std::string_view name() const { return across_ ? "lanes" : along_->name(); }
  size_t bytes() const;
  const std::optional<BatchTransform<T>>& across() const { return across_; }

  // Only a transform with a line in each lane takes `breaks`.
  void run(const Lines<T>& input, const Lines<T>& output, int64_t count,
           const RunBreaks& breaks = {}) const;

 private:
  void run_along(const Lines<T>& input, const Lines<T>& output, int count, int64_t following) const;

  int64_t points_;  // of the complex transform
  double nanoseconds_;
  int lines_in_call_ = 1;                      // of run_along()
  std::optional<Postprocess<T>> postprocess_;  // for a real transform of even length

  // One of these two.
  std::optional<BatchTransform<T>> across_;
  std::optional<LineTransform<T>> along_;
};

}  // namespace planish::cpu::fft
