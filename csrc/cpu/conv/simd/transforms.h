// The transforms of tiles (see tiles.h), with vectors running across channels.
#pragma once

#include "common/butterflies.h"
#include "common/toom_cook.h"
#include "cpu/conv/simd/sums.h"

namespace planish::cpu::PLANISH_ISA::conv {

// Hides that a stride stays the same, or the compiler would keep each multiple of it on the stack.
PLANISH_INLINE int64_t opaque(int64_t stride) {
  asm volatile("" : "+r"(stride));
  return stride;
}

// One vector from each of some rows.
template <class T>
struct Column {
  PLANISH_INLINE Vec<T> operator[](int row) const { return load<Vec<T>>(data + row * stride); }
  PLANISH_INLINE void put(int row, Vec<T> value) const { store(data + row * stride, value); }

  T* data;
  int64_t stride;
};

// Calls body(offset in the frames, planes, channel) for each vector of channels of each tile.
template <class T, class Body>
PLANISH_INLINE void for_each_vector(const TileTransform<T>& all, const Body& body) {
  T* planes = all.planes;
  for (int64_t strip = 0; strip < all.strips; ++strip) {
    for (int64_t line = 0; line < all.lines; ++line, planes += all.tile_stride) {
      const int64_t offset = (strip * all.outputs * all.lines + line) * all.line_stride;
      for (int64_t channel = 0; channel < all.channels; channel += kLanes<T>) {
        body(offset + channel, Column<T>{planes + channel, opaque(all.plane_stride)}, channel);
      }
    }
  }
}

// transform(frames, planes) does one vector.
template <class T, class Transform>
PLANISH_INLINE void to_planes(TileTransform<T> all, const Transform& transform) {
  const int64_t stride = all.lines * all.line_stride;
  for_each_vector(all, [&](int64_t offset, Column<T> planes, int64_t /*channel*/)
                           __attribute__((always_inline)) {
                             transform(Column<T>{all.frames + offset, opaque(stride)}, planes);
                           });
}

// transform(planes, bias, put) does one vector, and calls put(step, sum) for each output. A ragged
// vector goes by way of the stack, so that the transform's own stores need no test.
template <class T, int Length, class Transform>
PLANISH_INLINE bool from_planes(TileTransform<T> all, const Transform& transform) {
  using V = Vec<T>;
  const int64_t stride = all.lines * all.line_stride;
  T* residuals = const_cast<T*>(all.residual);
  T nothing[kLanes<T>];  // adding -0 changes no value
  std::fill_n(nothing, kLanes<T>, T{-0.0});
  T ragged[Length * kLanes<T>];
  V poison{};  // stays zero while all sums are finite

  for_each_vector(
      all, [&](int64_t offset, Column<T> planes, int64_t channel) __attribute__((always_inline)) {
        const int64_t count = all.channels - channel;
        const bool is_whole = count >= kLanes<T>;
        const bool adds = is_whole && residuals != nullptr;
        const Column<T> out{is_whole ? all.frames + offset : ragged,
                            opaque(is_whole ? stride : kLanes<T>)};
        const Column<T> added{adds ? residuals + offset : nothing, opaque(adds ? stride : 0)};
        V totals[2] = {-V{}, -V{}};
        transform(planes, load<V>(all.bias + channel),
                  [&](int step, V sum) __attribute__((always_inline)) {
                    totals[step % 2] = totals[step % 2] + sum;
                    out.put(step, sum + added[step]);
                  });
        poison += (totals[0] + totals[1]) * T{0};

        for (int step = 0; !is_whole && step < all.outputs; ++step, offset += stride) {
          const V rest = residuals != nullptr ? load_first<V>(residuals + offset, count) : added[0];
          store_first(all.frames + offset, out[step] + rest, count);
        }
      });
  return !has_nan(poison);
}

template <class T>
void toom_cook_to_planes(const TileTransform<T>& job) {
  to_planes(job, [](Column<T> d, Column<T> planes) __attribute__((always_inline)) {
    Vec<T> values[] = {d[0], d[1], d[2], d[3], d[4], d[5], d[6], d[7]};
    toom_cook::to_planes<T>(values);
    PLANISH_UNROLL
    for (int plane = 0; plane < toom_cook::kPlanes; ++plane) planes.put(plane, values[plane]);
  });
}

template <class T, int Outputs>
bool toom_cook_outputs(const TileTransform<T>& job) {
  return from_planes<T, toom_cook::kPlanes>(
      job, [](Column<T> m, Vec<T> bias, const auto& put) __attribute__((always_inline)) {
        Vec<T> values[] = {m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7]};
        toom_cook::from_planes<T>(values, Outputs, bias);
        PLANISH_UNROLL
        for (int i = 0; i < Outputs; ++i) put(i, values[i]);
      });
}

template <class T>
bool toom_cook_from_planes(const TileTransform<T>& job) {
  bool is_finite = false;
  unrolled<6>([&](auto extra) {
    if (job.outputs == 2 + extra) is_finite = toom_cook_outputs<T, 2 + extra>(job);
  });
  return is_finite;
}

// Modulo x^(n/2) - i, frame j + n/2 is i times frame j. Weighting the pair by exp(i pi j / n) then
// makes the values at the roots an ordinary DFT: this is Crandall and Fagin's right-angle
// convolution.
template <class T, int Length>
void fft_to_planes(const TileTransform<T>& job) {
  using V = Vec<T>;
  constexpr int kBins = Length / 2;
  to_planes(job, [](Column<T> frames, Column<T> planes) __attribute__((always_inline)) {
    Complex<T> twiddles[kBins];
    ConstantRoots<T, 2 * Length, kBins>::fill(twiddles);
    const auto load_pair = [&](int j) __attribute__((always_inline)) {
      const Complex<V> pair{frames[j], frames[j + kBins]};
      return butterfly::rotate<2 * Length>(pair, j, conjugate(twiddles[j]));
    };
    const auto store_bin = [&](int bin, Complex<V> value) __attribute__((always_inline)) {
      planes.put(3 * bin, value.re + value.im);
      planes.put(3 * bin + 1, value.re);
      planes.put(3 * bin + 2, value.im);
    };
    Dft<kBins, T>::run(load_pair, store_bin);
  });
}

// The inverse is the forward transform with the real and imaginary parts swapped.
template <class T, int Length>
bool fft_from_planes(const TileTransform<T>& job) {
  using V = Vec<T>;
  constexpr int kBins = Length / 2;
  const int64_t outputs = job.outputs;
  return from_planes<T, Length>(
      job, [outputs](Column<T> planes, V bias, const auto& put) __attribute__((always_inline)) {
        Complex<T> twiddles[kBins];
        ConstantRoots<T, 2 * Length, kBins>::fill(twiddles);
        const auto load_bin = [&](int bin) __attribute__((always_inline)) {
          const V shared = planes[3 * bin];
          return Complex<V>{shared + planes[3 * bin + 1], shared - planes[3 * bin + 2]};
        };
        const auto store_pair = [&](int j, Complex<V> value) __attribute__((always_inline)) {
          const Complex<V> pair = butterfly::rotate<2 * Length>(value, j, conjugate(twiddles[j]));
          if (j < Length / 4 || j < outputs) put(j, pair.im + bias);  // no tile has fewer
          if (j + kBins < outputs) put(j + kBins, pair.re + bias);
        };
        Dft<kBins, T>::run(load_bin, store_pair);
      });
}

}  // namespace planish::cpu::PLANISH_ISA::conv
