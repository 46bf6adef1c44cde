// What surrounds the FFT in a short-time transform, on a frame in each lane or along a frame:
//   powers = abs(bins) ** exponent; mels = filters @ powers; levels = scale * log(max(mels, floor))
//   sums[r * hop :][:n] += window * frames[r]; envelope[r * hop :][:n] += window ** 2
#include "cpu/elements/series.h"
#include "cpu/elements/vector_tuple.h"
#include "cpu/fft/signal_access.h"
#include "cpu/signal/kernels.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using signal::Columns;
using signal::Rows;
using signal::Spectra;

// Whole tiles of any instruction set.
constexpr int kRowsAtOnce = signal::kMostLanes;

template <class T>
PLANISH_INLINE Vec<T> load_some(const T* source, int64_t count) {
  return count >= kLanes<T> ? load<Vec<T>>(source) : load_first<Vec<T>>(source, count);
}

template <class T>
PLANISH_INLINE void store_some(T* target, int64_t step, int64_t count, Vec<T> values) {
  NativeAccess<T>::store_parts(reinterpret_cast<std::byte*>(target), step,
                               NativeAccess<T>::count_under(count, 0), values);
}

template <class T>
void window_frames(const T* samples, int64_t hop, const T* window, const Rows<T>& where) {
  const Rows<T> rows = where;
  for (int row = 0; row < rows.count; ++row, samples += hop) {
    T* target = rows.first + row * rows.pitch;
    for (int64_t index = 0; index < rows.length; index += kLanes<T>) {
      const int64_t left = rows.length - index;
      store(target + index, load_some(samples + index, left) * load_some(window + index, left));
    }
  }
}

// A frame's sample n + hop is the next frame's sample n. So only the first hop of the frames is
// transposed, and each later vector is an earlier one, moved along by a lane.
template <class T>
void load_frames(const signal::FrameLoad<T>& given, const T* samples, T* work) {
  constexpr int kWidth = kLanes<T>;
  const signal::FrameLoad<T> frames = given;
  for (int64_t next = 0; next < frames.hop; next += kWidth) {
    const int64_t column = std::min(next, frames.hop - kWidth);
    Vec<T> tile[kWidth];
    const T* row = samples + column;
    PLANISH_UNROLL
    for (int lane = 0; lane < kWidth; ++lane, row += opaque(frames.hop)) {
      __builtin_prefetch(row + kWidth * frames.hop + frames.length, 0, kSecondLevel);
      tile[lane] = load<Vec<T>>(row);
    }
    transpose(tile);

    const auto put = [&](int64_t sample, Vec<T> values) __attribute__((always_inline)) {
      store(work + frames.offsets[sample], values * frames.weights[sample]);
    };
    const auto moved = [&](Vec<T> values, T last) __attribute__((always_inline)) {
      return lanes_from<1, kWidth>(values, splat<Vec<T>>(last));
    };
    unrolled<kWidth>([&](auto index)
                         __attribute__((always_inline)) { put(column + index, tile[index]); });
    int64_t first = column + frames.hop;
    for (; first + kWidth <= frames.length; first += frames.hop, row += frames.hop) {
      unrolled<kWidth>([&](auto index) __attribute__((always_inline)) {
        tile[index] = moved(tile[index], row[index]);
        put(first + index, tile[index]);
      });
    }
    if (first >= frames.length) continue;
    unrolled<kWidth>([&](auto index) __attribute__((always_inline)) {
      if (first + index < frames.length) put(first + index, moved(tile[index], row[index]));
    });
  }
}

template <class T>
void write_spectra(const Spectra<T> spectra, const Columns<T> output) {
  const auto* bins = reinterpret_cast<const Complex<T>*>(spectra.first);
  for (int64_t bin = 0; bin < output.rows; ++bin, bins += spectra.pitch) {
    auto* row = reinterpret_cast<Complex<T>*>(output.first) + bin * output.row_step;
    for (int lane = 0; lane < output.frames; ++lane) row[output.offsets[lane]] = bins[lane];
  }
}

// Up to a vector's width of rows from `first`.
template <class T>
void write_rows(const Vec<T>* rows, int64_t first, int64_t count, const Columns<T>& output) {
  T* target = output.first + first * output.row_step;
  if (output.are_consecutive) {
    const int64_t step = output.row_step;
    const int frames = output.frames;
    target += output.offsets[0];
    for (int64_t row = 0; row < count; ++row, target += step) {
      __builtin_prefetch(target + 2 * kLanes<T>, 0, kSecondLevel);
      store_some(target, 1, frames, rows[row]);
    }
  } else if (output.row_step == 1) {
    Vec<T> tile[kLanes<T>];
    unrolled<kLanes<T>>([&](auto row) __attribute__((always_inline)) { tile[row] = rows[row]; });
    transpose(tile);
    unrolled<kLanes<T>>([&](auto lane) __attribute__((always_inline)) {
      if (lane < output.frames) store_some(target + output.offsets[lane], 1, count, tile[lane]);
    });
  } else {
    for (int64_t row = 0; row < count; ++row, target += output.row_step) {
      for (int lane = 0; lane < output.frames; ++lane)
        target[output.offsets[lane]] = rows[row][lane];
    }
  }
}

// Of `count` bins from `first`.
template <class T>
PLANISH_INLINE void find_powers(const Spectra<T> spectra, int64_t first, int64_t count,
                                const fourier::Reduction& reduction, Vec<T>* powers) {
  const auto exponent = static_cast<T>(reduction.exponent);
  const auto for_each_bin = [&](auto kind) __attribute__((always_inline)) {
    for (int64_t bin = first; bin < first + count; ++bin) {
      const ComplexVec<T> value = spectra.offsets != nullptr
                                      ? load_split(spectra.first + spectra.offsets[bin])
                                      : load_interleaved(spectra.first + 2 * bin * spectra.pitch);
      powers[bin - first] = spectrogram::power_of(value, kind, exponent);
    }
  };
  // The usual kind gets a loop of its own, with no branch in it.
  const spectrogram::Exponent kind = reduction.exponent_kind();
  kind == spectrogram::kSquared ? for_each_bin(spectrogram::kSquared) : for_each_bin(kind);
}

// Each sum is one chain of additions, so neighbours take turns for as long as the shortest lasts.
template <class T>
PLANISH_INLINE void sum_bands(const Vec<T>* powers, const spectrogram::Band* bands,
                              const T* weights, Vec<T>* mels) {
  int32_t shared = bands[0].count;
  for (int row = 1; row < kTupleSize; ++row) shared = std::min(shared, bands[row].count);
  Vec<T> sums[kTupleSize] = {};
  const auto add = [&](int row, int64_t index) __attribute__((always_inline)) {
    sums[row] += powers[bands[row].first_bin + index] * weights[bands[row].first_weight + index];
  };
  for (int64_t index = 0; index < shared; ++index) {
    unrolled<kTupleSize>([&](auto row) __attribute__((always_inline)) { add(row, index); });
  }
  unrolled<kTupleSize>([&](auto row) __attribute__((always_inline)) {
    for (int64_t index = shared; index < bands[row].count; ++index) add(row, index);
    mels[row] = sums[row];
  });
}

// `mels` has room for whole tuples.
template <class T>
PLANISH_INLINE void find_mels(const Vec<T>* powers, int64_t first, int64_t count,
                              const fourier::Reduction& reduction, Vec<T>* mels) {
  const auto* bands = reduction.bands->data<spectrogram::Band>() + first;
  const T* weights = reduction.weights->data<T>();
  int64_t row = 0;
  for (; row + kTupleSize <= count; row += kTupleSize)
    sum_bands(powers, bands + row, weights, mels + row);
  for (; row < count; ++row) mels[row] = spectrogram::sum_band<Vec<T>>(powers, bands[row], weights);
  const auto floor = static_cast<T>(reduction.floor);
  const auto log_scale = static_cast<T>(reduction.log_scale);
  for (row = 0; log_scale != 0 && row < count; row += kTupleSize) {
    const auto sums = load<VectorTuple<Vec<T>>>(mels + row);
    store(mels + row, spectrogram::floored_log(sums, floor, log_scale));
  }
}

template <class T>
void reduce(const Spectra<T>& spectra, const fourier::Reduction& reduction,
            const Columns<T>& output) {
  static_assert(kLanes<T> <= signal::kMostLanes);
  if (reduction.kind == fourier::Reduction::Kind::spectrum) return write_spectra(spectra, output);
  const bool is_mel = reduction.kind == fourier::Reduction::Kind::mel;
  auto* powers = reinterpret_cast<Vec<T>*>(spectra.powers);
  if (is_mel) find_powers(spectra, 0, spectra.count, reduction, powers);

  Vec<T> rows[kRowsAtOnce] = {};
  for (int64_t first = 0; first < output.rows; first += kRowsAtOnce) {
    const int64_t count = std::min<int64_t>(kRowsAtOnce, output.rows - first);
    if (is_mel) find_mels<T>(powers, first, count, reduction, rows);
    if (!is_mel) find_powers(spectra, first, count, reduction, rows);
    for (int64_t done = 0; done < count; done += kLanes<T>) {
      write_rows(rows + done, first + done, std::min<int64_t>(kLanes<T>, count - done), output);
    }
  }
}

// The sums have a vector to spare at their end.
template <class T>
void overlap_add(const Rows<T>& where, const T* window, int64_t hop, T* sums, T* envelope) {
  const Rows<T> rows = where;
  for (int row = 0; row < rows.count; ++row, sums += hop, envelope += hop) {
    const T* frame = rows.first + row * rows.pitch;
    for (int64_t index = 0; index < rows.length; index += kLanes<T>) {
      const Vec<T> weights = load_some(window + index, rows.length - index);
      const Vec<T> samples = load_some(frame + index, rows.length - index);
      store(sums + index, load<Vec<T>>(sums + index) + weights * samples);
      store(envelope + index, load<Vec<T>>(envelope + index) + weights * weights);
    }
  }
}

template <class T>
void divide(const T* sums, const T* envelope, T least_envelope, int64_t count, T* output,
            int64_t step) {
  for (int64_t index = 0; index < count; index += kLanes<T>) {
    store_some(output + index * step, step, count - index,
               spectrogram::divide_by_envelope(load<Vec<T>>(sums + index),
                                               load<Vec<T>>(envelope + index), least_envelope));
  }
}

template <class T>
void limit_range(T* values, int64_t count, const spectrogram::Range<double>& given) {
  const spectrogram::Range<T> range{static_cast<T>(given.depth), static_cast<T>(given.offset),
                                    static_cast<T>(given.scale)};
  Vec<T> peaks = splat<Vec<T>>(values[0]);
  int64_t index = 0;
  for (; index + kLanes<T> <= count; index += kLanes<T>) {
    peaks = spectrogram::peak_of(load<Vec<T>>(values + index), peaks);
  }
  for (; index < count; ++index) peaks = spectrogram::peak_of(splat<Vec<T>>(values[index]), peaks);
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    peaks = spectrogram::peak_of(splat<Vec<T>>(peaks[lane]), peaks);
  }
  for (index = 0; index < count; index += kLanes<T>) {
    store_some(values + index, 1, count - index,
               spectrogram::level_in_range(load_some(values + index, count - index), peaks, range));
  }
}

template <class T>
constexpr signal::Kernels<T> kKernels = {kLanes<T>,     window_frames<T>, load_frames<T>,
                                         reduce<T>,     overlap_add<T>,   divide<T>,
                                         limit_range<T>};

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(signal::Kernels, kKernels)

}  // namespace planish::cpu
