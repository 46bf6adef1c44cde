#pragma once

#include <memory>
#include <optional>

#include "cpu/fft/batch_transform.h"
#include "cpu/fft/line_transform.h"

namespace planish::cpu::fft {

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

  void run(const Lines<T>& input, const Lines<T>& output, int64_t count) const;

 private:
  void run_along(const Lines<T>& input, const Lines<T>& output, int count, int64_t following) const;

  int64_t points_;  // of the complex transform
  double nanoseconds_;
  int bundle_ = 1;                           // lines in each run_along()
  std::optional<Untangling<T>> untangling_;  // for a real transform of even length

  // One of these two.
  std::optional<BatchTransform<T>> across_;
  std::unique_ptr<const LineTransform<T>> along_;
};

}  // namespace planish::cpu::fft
