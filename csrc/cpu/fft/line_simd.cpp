// The steps of real transforms and of Rader's algorithm that run along a line.
#include "common/real_spectrum.h"
#include "cpu/fft/signal_access.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using namespace fft;

template <class T>
void copy_line(const Signal<T>& from, const Signal<T>& to, int64_t length) {
  const auto copy = [length](const auto source, const auto target) {
    for (int64_t first = 0; first < length; first += kLanes<T>) {
      const int count = NativeAccess<T>::count_under(length, first);
      target.write_points(first, count, source.read_points(first, count));
    }
  };
  if (bits_of(to.part) == 8 * sizeof(T)) {
    with_access(from, [&](const auto source) { copy(source, NativeAccess<T>(to)); });
  } else {
    with_access(to, [&](const auto target) { copy(NativeAccess<T>(from), target); });
  }
}

template <class V>
PLANISH_INLINE Complex<V> reversed(Complex<V> slot) {
  return {reverse(slot.re), reverse(slot.im)};
}

// Bins 0 and `half` of a real signal are real, and what they hold besides is ignored.
template <class V, class T>
PLANISH_INLINE BinPair<V> untangle_ends(Complex<V> first, Complex<V> last, bool to_real,
                                        const Turns<T>& turns) {
  if (to_real) return untangle<V>({first.re, V{}}, {last.re, V{}}, turns.first);
  const BinPair<V> bins = untangle(first, first, turns.first);
  return {{bins.low.re, V{}}, {bins.high.re, V{}}};
}

// The turns of kLanes bins from `bin`, where bin - 1 is a multiple of kLanes.
template <class T>
PLANISH_INLINE Slot<T> turns_from(const Turns<T>& turns, int64_t bin) {
  const int64_t fine = (bin - 1) % kFineTurns;
  const Slot<T> turn = {load<Vec<T>>(turns.fine_re + fine), load<Vec<T>>(turns.fine_im + fine)};
  return bin <= kFineTurns ? turn : turn * turns.coarse[(bin - 1) / kFineTurns];
}

// The kLanes<T> bins from `first` of a dense line, forwards or backwards.
template <class T>
struct DenseBins {
  T* parts;

  PLANISH_INLINE Slot<T> read(int64_t first) const { return load_interleaved(parts + 2 * first); }
  PLANISH_INLINE void write(int64_t first, Slot<T> bins) const {
    store_interleaved(parts + 2 * first, bins);
  }

  // Reversing as part of the other shuffle is free.
  PLANISH_INLINE Slot<T> read_backwards(int64_t first) const {
    const auto low = load<Vec<T>>(parts + 2 * first);
    const auto high = load<Vec<T>>(parts + 2 * first + kLanes<T>);
    return {shuffle(low, high, [](int lane) { return 2 * (kLanes<T> - lane) - 2; }),
            shuffle(low, high, [](int lane) { return 2 * (kLanes<T> - lane) - 1; })};
  }
  PLANISH_INLINE void write_backwards(int64_t first, Slot<T> bins) const {
    constexpr auto pick = [](int part) { return (part % 2 + 1) * kLanes<T> - 1 - part / 2; };
    store(parts + 2 * first, shuffle(bins.re, bins.im, pick));
    store(parts + 2 * first + kLanes<T>,
          shuffle(bins.re, bins.im, [](int part) { return decltype(pick){}(part + kLanes<T>); }));
  }
};

// The same of any line.
template <class T, class Access>
struct AnyBins {
  Access access;

  PLANISH_INLINE Slot<T> read(int64_t first) const { return access.read_points(first, kLanes<T>); }
  PLANISH_INLINE void write(int64_t first, Slot<T> bins) const {
    access.write_points(first, kLanes<T>, bins);
  }
  PLANISH_INLINE Slot<T> read_backwards(int64_t first) const { return reversed(read(first)); }
  PLANISH_INLINE void write_backwards(int64_t first, Slot<T> bins) const {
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
    const Slot<T> bins = DenseBins<T>{&from->re}.read(first);
    DenseBins<T>{&to->re}.write_backwards(count - kLanes<T> - first, conjugate(bins));
  }
}

// Whole vectors of bins, each with its mirror image. Returns the first bin that is left.
template <class T, class Source, class Target>
PLANISH_INLINE int64_t untangle_vectors(const Source source, const Target target,
                                        const Turns<T> turns, int64_t half, int64_t bin,
                                        int64_t end) {
  constexpr int kWidth = kLanes<T>;
  // A vector may overlap its own mirror image, but must not reach bins that are done.
  for (; bin < end && bin + kWidth - 1 <= half - bin; bin += kWidth) {
    const int64_t mirror = half - bin - (kWidth - 1);
    const BinPair<Vec<T>> bins =
        untangle(source.read(bin), source.read_backwards(mirror), turns_from(turns, bin));
    target.write(bin, bins.low);
    target.write_backwards(mirror, bins.high);
  }
  return bin;
}

// The fewer than kLanes bins from `bin` to its mirror image.
template <class T, class Source>
void untangle_middle(const Source& source, const NativeAccess<T>& target, const Turns<T>& turns,
                     int64_t half, int64_t bin) {
  const int count = static_cast<int>(half - 2 * bin + 1);
  const Slot<T> low = source.read_points(bin, count);
  Slot<T> high{};
  for (int lane = 0; lane < count; ++lane) {
    high.re[lane] = low.re[count - 1 - lane];
    high.im[lane] = low.im[count - 1 - lane];
  }
  target.write_points(bin, count, untangle(low, high, turns_from(turns, bin)).low);
}

template <class T>
void untangle_dense(T* from, T* to, const Turns<T>& turns, bool to_real, int64_t half,
                    int64_t begin, int64_t end) {
  auto* source = reinterpret_cast<Complex<T>*>(from);
  auto* target = reinterpret_cast<Complex<T>*>(to);
  if (begin == 1) {
    const BinPair<T> ends = untangle_ends(source[0], source[to_real ? half : 0], to_real, turns);
    target[0] = ends.low;
    if (!to_real) target[half] = ends.high;
  }
  const int64_t bin =
      untangle_vectors(DenseBins<T>{from}, DenseBins<T>{to}, turns, half, begin, end);
  if (bin >= end) return;
  untangle_middle(NativeAccess<T>(Signal<T>::of(source, half)),
                  NativeAccess<T>(Signal<T>::of(target, half)), turns, half, bin);
}

template <class T>
void untangle_any(const Signal<T>& from, const Signal<T>& to, const Turns<T>& turns, bool to_real,
                  int64_t half, int64_t begin, int64_t end) {
  const NativeAccess<T> target(to);
  with_access(from, [&]<class Source>(const Source source) {
    const int64_t bin = untangle_vectors(
        AnyBins<T, Source>{source}, AnyBins<T, NativeAccess<T>>{target}, turns, half, begin, end);
    if (bin < end) untangle_middle(source, target, turns, half, bin);
    if (begin > 1) return;

    const Slot<T> last = to_real ? source.read_points(half, 1) : Slot<T>{};
    const BinPair<Vec<T>> ends = untangle_ends(source.read_points(0, 1), last, to_real, turns);
    target.write_points(0, 1, ends.low);
    if (!to_real) target.write_points(half, 1, ends.high);
  });
}

template <class T>
void untangle_lines(const Lines<T>& from, const Lines<T>& to, int count, const Turns<T>& turns,
                    bool to_real, int64_t half, int64_t begin, int64_t end) {
  const bool is_dense = from.signal.is_dense(half + to_real) && to.signal.is_dense(half + !to_real);
  for (int line = 0; line < count; ++line) {
    if (is_dense) {
      untangle_dense(from.signal.parts() + line * from.line_step,
                     to.signal.parts() + line * to.line_step, turns, to_real, half, begin, end);
    } else {
      untangle_any(from.from(line).signal, to.from(line).signal, turns, to_real, half, begin, end);
    }
  }
}

template <class T, class Get, class Put>
PLANISH_INLINE void untangle_all(const Turns<T> turns, bool to_real, int half, const Get& get,
                                 const Put& put) {
  const BinPair<Vec<T>> ends = untangle_ends(get(0), get(to_real ? half : 0), to_real, turns);
  put(0, ends.low);
  put(half, ends.high);
  for (int bin = 1; 2 * bin <= half; ++bin) {
    const int fine = (bin - 1) % kFineTurns;
    Complex<T> turn = {turns.fine_re[fine], turns.fine_im[fine]};
    if (bin > kFineTurns) turn = turn * turns.coarse[(bin - 1) / kFineTurns];
    const BinPair<Vec<T>> bins = untangle(get(bin), get(half - bin), turn);
    put(bin, bins.low);
    put(half - bin, bins.high);
  }
}

template <class T>
void untangle_slots(const Slots<T>& slots, const Turns<T>& turns, bool to_real,
                    const Signal<T>* spectra) {
  const int half = slots.points - 1;
  const auto slot_of = [work = slots.work, places = slots.of_point](int bin) {
    return work + places[bin] * kSlotSize<T>;
  };
  const auto get = [&](int bin) { return load_slot(slot_of(bin)); };
  const auto put = [&](int bin, Slot<T> value) { store_slot(slot_of(bin), value); };
  if (spectra == nullptr) return untangle_all(turns, to_real, half, get, put);

  const auto row_of = [parts = spectra->parts(), step = spectra->step](int bin) {
    prefetch_slot(parts + bin * step + kSlotSize<T> + kLanes<T> - 2);  // what the next lines add
    return parts + bin * step;
  };
  if (to_real) {
    untangle_all(turns, true, half, [&](int bin) { return load_interleaved(row_of(bin)); }, put);
  } else {
    untangle_all(turns, false, half, get, [&, scale = spectra->scale](int bin, Slot<T> value) {
      store_interleaved(row_of(bin), scaled(value, scale));
    });
  }
}

template <class T>
constexpr LineKernels<T> kLineKernels = {copy_line<T>, reflect<T>, untangle_lines<T>,
                                         untangle_slots<T>};

}  // namespace
}  // namespace PLANISH_ISA

template <>
const fft::LineKernels<float>& kernels_for<fft::LineKernels<float>, PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kLineKernels<float>;
}

template <>
const fft::LineKernels<double>& kernels_for<fft::LineKernels<double>, PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kLineKernels<double>;
}

}  // namespace planish::cpu
