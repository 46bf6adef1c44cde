// Shapes, and where an array's elements lie.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "planish/export.h"

namespace planish {

inline constexpr int kMaxRank = 32;

// One integer for each axis, stored in place so that making a view allocates nothing.
class PLANISH_API Dims {
 public:
  // Not defaulted, or `Dims{}` would clear all of the storage.
  Dims() {}  // NOLINT(modernize-use-equals-default)
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const int64_t> values) {
    if (values.size() > kMaxRank) throw_too_many_axes();
    assign(values.data(), static_cast<int>(values.size()));
  }
  Dims(const Dims& other) { *this = other; }
  ~Dims() = default;

  Dims& operator=(const Dims& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    assign(other.values_, other.size_);
    return *this;
  }

  static Dims filled(int rank, int64_t value) {
    Dims dims;
    for (int axis = 0; axis < rank; ++axis) dims.push_back(value);
    return dims;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int axis) { return values_[axis]; }
  int64_t operator[](int axis) const { return values_[axis]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }
  int64_t* begin() { return values_; }
  int64_t* end() { return values_ + size_; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }

  // Throws ValueError past kMaxRank.
  void push_back(int64_t value) {
    if (size_ == kMaxRank) throw_too_many_axes();
    values_[size_++] = value;
  }

  void insert(int axis, int64_t value) {
    push_back(value);
    std::rotate(begin() + axis, end() - 1, end());
  }

  void erase(int axis) {
    std::copy(begin() + axis + 1, end(), begin() + axis);
    --size_;
  }

  bool operator==(const Dims& other) const {
    // The predicate keeps this from being a call of memcmp.
    return std::equal(begin(), end(), other.begin(), other.end(),
                      [](int64_t a, int64_t b) { return a == b; });
  }

 private:
  [[noreturn]] static void throw_too_many_axes();

  void assign(const int64_t* values, int count) {
    size_ = count;
    for (int axis = 0; axis < count; ++axis) {
      int64_t value = values[axis];
      // Keeps this a loop. Compilers would make it a block move, which is slow to start.
      asm("" : "+r"(value));
      values_[axis] = value;
    }
  }

  int size_ = 0;
  int64_t values_[kMaxRank];
};

// Element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ..., counted in elements.
// Strides may be negative or zero.
struct PLANISH_API Layout {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  // Row-major. Throws ValueError for a negative length, or a size that overflows.
  static Layout dense(const Dims& shape);

  int rank() const { return shape.size(); }

  int64_t size() const {
    int64_t count = 1;
    for (const int64_t length : shape) count *= length;
    return count;
  }

  // Row-major without gaps, from any offset.
  bool is_dense() const {
    int64_t stride = 1;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      if (shape[axis] != 1 && strides[axis] != stride) return size() == 0;
      stride *= shape[axis];
    }
    return true;
  }

  // The elements reached are within [first, last). Empty for an empty layout.
  struct Extent {
    int64_t first;
    int64_t last;
  };
  Extent extent() const {
    int64_t first = offset;
    int64_t last = offset + 1;
    for (int axis = 0; axis < rank(); ++axis) {
      if (shape[axis] == 0) return {offset, offset};
      int64_t reach = 0;
      if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
          (reach < 0 ? __builtin_add_overflow(first, reach, &first)
                     : __builtin_add_overflow(last, reach, &last))) {
        throw_too_far();
      }
    }
    return {first, last};
  }

 private:
  [[noreturn]] void throw_too_far() const;
};

}  // namespace planish
