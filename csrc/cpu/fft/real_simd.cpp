// The post-processing of a real FFT (postprocess.h), along a line or in a block of work space.
#include "common/real_spectrum.h"
#include "cpu/fft/signal_access.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using namespace fft;

// Bins 0 and `half` of a real signal are real, and what they hold besides is ignored.
template <class V, class T>
PLANISH_INLINE BinPair<V> postprocess_ends(const RealArguments<T>& real, Complex<V> first,
                                           Complex<V> last) {
  if (real.to_real) return untangle<V>({first.re, V{}}, {last.re, V{}}, real.first);
  const BinPair<V> bins = untangle(first, first, real.first);
  return {{bins.low.re, V{}}, {bins.high.re, V{}}};
}

// The twiddles of a number, or a vector, of bins from `bin`.
template <class V, class T>
PLANISH_INLINE Complex<V> twiddles_from(const RealArguments<T>& real, int64_t bin) {
  const int64_t fine = (bin - 1) % kFineTwiddles;
  const Complex<V> twiddles = {load<V>(real.fine_re + fine), load<V>(real.fine_im + fine)};
  return bin <= kFineTwiddles ? twiddles : twiddles * real.coarse[(bin - 1) / kFineTwiddles];
}

// The kLanes<T> bins from `first` of a dense line, forwards or backwards.
template <class T>
struct DenseBins {
  T* parts;

  PLANISH_INLINE ComplexVec<T> read(int64_t first) const {
    return load_interleaved(parts + 2 * first);
  }
  PLANISH_INLINE void write(int64_t first, ComplexVec<T> bins) const {
    store_interleaved(parts + 2 * first, bins);
  }

  PLANISH_INLINE Complex<T> read_one(int64_t bin) const {
    return load<Complex<T>>(parts + 2 * bin);
  }
  PLANISH_INLINE void write_one(int64_t bin, Complex<T> value) const {
    store(parts + 2 * bin, value);
  }
  PLANISH_INLINE NativeAccess<T> access(int64_t bins) const {
    return NativeAccess<T>(Signal<T>::of(reinterpret_cast<Complex<T>*>(parts), bins));
  }

  // Reversing as part of the other shuffle is free.
  PLANISH_INLINE ComplexVec<T> read_backwards(int64_t first) const {
    const auto low = load<Vec<T>>(parts + 2 * first);
    const auto high = load<Vec<T>>(parts + 2 * first + kLanes<T>);
    return {shuffle(low, high, [](int lane) { return 2 * (kLanes<T> - lane) - 2; }),
            shuffle(low, high, [](int lane) { return 2 * (kLanes<T> - lane) - 1; })};
  }
  PLANISH_INLINE void write_backwards(int64_t first, ComplexVec<T> bins) const {
    constexpr auto pick = [](int part) { return (part % 2 + 1) * kLanes<T> - 1 - part / 2; };
    store(parts + 2 * first, shuffle(bins.re, bins.im, pick));
    store(parts + 2 * first + kLanes<T>,
          shuffle(bins.re, bins.im, [](int part) { return decltype(pick){}(part + kLanes<T>); }));
  }
};

template <class V>
PLANISH_INLINE Complex<V> reversed(Complex<V> bins) {
  return {reverse(bins.re), reverse(bins.im)};
}

// The same of any line.
template <class T, class Access>
struct AnyBins {
  using Bins = ComplexVec<T>;

  Access line;

  PLANISH_INLINE Bins read(int64_t first) const { return line.read_points(first, kLanes<T>); }
  PLANISH_INLINE void write(int64_t first, Bins bins) const {
    line.write_points(first, kLanes<T>, bins);
  }
  PLANISH_INLINE Bins read_one(int64_t bin) const { return line.read_points(bin, 1); }
  PLANISH_INLINE void write_one(int64_t bin, Bins value) const { line.write_points(bin, 1, value); }
  PLANISH_INLINE const Access& access(int64_t /*bins*/) const { return line; }
  PLANISH_INLINE Bins read_backwards(int64_t first) const { return reversed(read(first)); }
  PLANISH_INLINE void write_backwards(int64_t first, Bins bins) const {
    write(first, reversed(bins));
  }
};

template <class T>
void reflect(Complex<T>* from, Complex<T>* to, int64_t count) {
  if (count < kLanes<T>) {
    for (int64_t bin = 0; bin < count; ++bin) to[count - 1 - bin] = conjugate(from[bin]);
    return;
  }
  for (int64_t bin = 0; bin < count; bin += kLanes<T>) {
    const int64_t first = std::min(bin, count - kLanes<T>);
    const ComplexVec<T> bins = DenseBins<T>{&from->re}.read(first);
    DenseBins<T>{&to->re}.write_backwards(count - kLanes<T> - first, conjugate(bins));
  }
}

template <class T, class Source, class Target>
void postprocess_line(const RealArguments<T>& arguments, const Source source, const Target target,
                      int64_t bin, int64_t end) {
  constexpr int kWidth = kLanes<T>;
  const RealArguments<T> real = arguments;  // a copy, which stores cannot alias
  const int64_t half = real.half;
  if (bin == 1) {
    const auto ends =
        postprocess_ends(real, source.read_one(0), source.read_one(real.to_real ? half : 0));
    target.write_one(0, ends.low);
    if (!real.to_real) target.write_one(half, ends.high);
  }

  // A vector may overlap its own mirror image, but must not reach bins that are done.
  for (; bin < end && bin + kWidth - 1 <= half - bin; bin += kWidth) {
    const int64_t mirror = half - bin - (kWidth - 1);
    const BinPair<Vec<T>> bins =
        untangle(source.read(bin), source.read_backwards(mirror), twiddles_from<Vec<T>>(real, bin));
    target.write(bin, bins.low);
    target.write_backwards(mirror, bins.high);
  }
  if (bin >= end) return;

  // The fewer than kWidth bins from `bin` to its mirror image.
  const int count = static_cast<int>(half - 2 * bin + 1);
  const ComplexVec<T> low = source.access(half).read_points(bin, count);
  ComplexVec<T> high{};
  for (int lane = 0; lane < count; ++lane) {
    high.re[lane] = low.re[count - 1 - lane];
    high.im[lane] = low.im[count - 1 - lane];
  }
  target.access(half).write_points(bin, count,
                                   untangle(low, high, twiddles_from<Vec<T>>(real, bin)).low);
}

template <class T>
void postprocess_lines(const RealArguments<T>& real, const Lines<T>& from, const Lines<T>& to,
                       int count, int64_t begin, int64_t end) {
  const bool is_dense = from.signal.is_dense(real.half + real.to_real) &&
                        to.signal.is_dense(real.half + !real.to_real);
  for (int line = 0; line < count; ++line) {
    if (is_dense) {
      postprocess_line(real, DenseBins<T>{from.signal.parts() + line * from.line_step},
                       DenseBins<T>{to.signal.parts() + line * to.line_step}, begin, end);
      continue;
    }
    const AnyBins<T, NativeAccess<T>> target{NativeAccess<T>(to.from(line).signal)};
    with_access(from.from(line).signal, [&]<class Access>(const Access source) {
      postprocess_line(real, AnyBins<T, Access>{source}, target, begin, end);
    });
  }
}

// One bin of each block, in work space.
template <class T>
struct BinInWork {
  T* parts;
  int64_t block_step;

  PLANISH_INLINE ComplexVec<T> get(int block) const {
    return load_split(parts + block * block_step);
  }
  PLANISH_INLINE void put(int block, ComplexVec<T> value) const {
    store_split(parts + block * block_step, value);
  }
};

// The same, in lines that lie side by side.
template <class T>
struct BinInLines {
  T* parts;
  int64_t ahead;  // to what the next lines add
  T scale;

  PLANISH_INLINE T* place_of(int block) const {
    prefetch_vec(parts + block * kVecParts<T> + ahead);
    return parts + block * kVecParts<T>;
  }
  PLANISH_INLINE ComplexVec<T> get(int block) const { return load_interleaved(place_of(block)); }
  PLANISH_INLINE void put(int block, ComplexVec<T> value) const {
    store_interleaved(place_of(block), scaled(value, scale));
  }
};

template <class T, class From, class To>
PLANISH_INLINE void postprocess_all(const RealArguments<T> real, int blocks, const From& from,
                                    const To& to) {
  const auto half = static_cast<int>(real.half);
  const auto for_each_block = [&](int bin, int mirror,
                                  const auto& combine) __attribute__((always_inline)) {
    const auto low = from(bin);
    const auto high = from(mirror);
    const auto new_low = to(bin);
    const auto new_high = to(half - bin);
    int block = 0;
    do {
      const BinPair<Vec<T>> bins = combine(low.get(block), high.get(block));
      new_low.put(block, bins.low);
      new_high.put(block, bins.high);
    } while (++block < blocks);
  };
  for_each_block(0, real.to_real ? half : 0, [&](ComplexVec<T> low, ComplexVec<T> high) {
    return postprocess_ends(real, low, high);
  });
  for (int bin = 1; 2 * bin <= half; ++bin) {
    const Complex<T> twiddle = twiddles_from<T>(real, bin);
    for_each_block(bin, half - bin, [&](ComplexVec<T> low, ComplexVec<T> high) {
      return untangle(low, high, twiddle);
    });
  }
}

template <class T>
void postprocess_block(const RealArguments<T>& real, const WorkBlock<T>& where,
                       const Signal<T>* spectra) {
  const WorkBlock<T> block = where;
  const auto in_work = [&](int bin) {
    return BinInWork<T>{point_in(block, bin), block.block_step};
  };
  if (spectra == nullptr) {
    // The compiler then drops the inner loop.
    if (block.blocks == 1) return postprocess_all(real, 1, in_work, in_work);
    return postprocess_all(real, block.blocks, in_work, in_work);
  }

  const auto in_lines = [lines = *spectra,
                         ahead = block.blocks * kVecParts<T> + kLanes<T> - 2](int bin) {
    return BinInLines<T>{lines.parts() + bin * lines.step, ahead, lines.scale};
  };
  if (real.to_real) return postprocess_all(real, block.blocks, in_lines, in_work);
  postprocess_all(real, block.blocks, in_work, in_lines);
}

template <class T>
constexpr RealKernels<T> kRealKernels = {reflect<T>, postprocess_lines<T>, postprocess_block<T>};

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(fft::RealKernels, kRealKernels)

}  // namespace planish::cpu
