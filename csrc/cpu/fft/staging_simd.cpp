// Moves the FFT's data between signals and slots.
#include "cpu/fft/signal_access.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using namespace fft;

// The same run of consecutive parts in each of several lines, and where it lies among the slots.
// It is a plane of real or imaginary parts, or both in turn.
template <class T>
struct Run {
  std::byte* start;
  int64_t line_step;
  int64_t stored;  // how many parts exist in memory
  int64_t wanted;  // how many the slots hold
  T* work;         // at the real or the imaginary part of slot 0
  const int32_t* slot_of_point;
  int lines;
  const T* window;
  bool prefetches;
};

template <bool Interleaved, class T>
PLANISH_INLINE T* place_of(const Run<T>& run, int64_t first, int part) {
  if (!Interleaved) return run.work + run.slot_of_point[first + part] * kSlotSize<T>;
  return run.work + run.slot_of_point[first / 2 + part / 2] * kSlotSize<T> + part % 2 * kLanes<T>;
}

// So many lines at once are more streams than the hardware follows.
template <class Access, class T>
PLANISH_INLINE void prefetch_next_group(const Run<T>& run, const std::byte* part) {
  __builtin_prefetch(part + kLanes<T> * run.line_step * Access::kPartBytes, 0, kSecondLevel);
}

// `Full` says that there are kLanes lines, and kLanes stored parts from `first`.
template <class Access, bool Interleaved, bool Full, class T>
PLANISH_INLINE void read_square(const Run<T>& run, int64_t first) {
  const int count = Full ? kLanes<T> : Access::count_under(run.stored, first);
  Vec<T> rows[kLanes<T>];
  const std::byte* source = run.start + first * Access::kPartBytes;
  PLANISH_UNROLL
  for (int line = 0; line < kLanes<T>;
       ++line, source += opaque(run.line_step * Access::kPartBytes)) {
    if (Full && run.prefetches) prefetch_next_group<Access>(run, source);
    rows[line] = Access::load_parts(source, 1, Full || line < run.lines ? count : 0);
  }
  if (run.window != nullptr) {
    const Vec<T> weights =
        Full ? load<Vec<T>>(run.window + first) : load_first<Vec<T>>(run.window + first, count);
    PLANISH_UNROLL
    for (Vec<T>& row : rows) row *= weights;
  }
  transpose(rows);
  PLANISH_UNROLL
  for (int part = 0; part < kLanes<T>; ++part) {
    if (Full || first + part < run.wanted)
      store(place_of<Interleaved>(run, first, part), rows[part]);
  }
}

template <class Access, bool Interleaved, bool Full, class T>
PLANISH_INLINE void write_square(const Run<T>& run, int64_t first, T scale) {
  const int count = Full ? kLanes<T> : Access::count_under(run.stored, first);
  Vec<T> rows[kLanes<T>];
  PLANISH_UNROLL
  for (int part = 0; part < kLanes<T>; ++part) {
    rows[part] = part < count ? load<Vec<T>>(place_of<Interleaved>(run, first, part)) : Vec<T>{};
  }
  transpose(rows);
  std::byte* target = run.start + first * Access::kPartBytes;
  PLANISH_UNROLL
  for (int line = 0; line < kLanes<T>;
       ++line, target += opaque(run.line_step * Access::kPartBytes)) {
    if (Full && run.prefetches) prefetch_next_group<Access>(run, target);
    if (Full || line < run.lines) Access::store_parts(target, 1, count, rows[line] * scale);
  }
}

// Calls square(full, first) for squares that cover `length` parts. A ragged end is covered by a
// full square that overlaps the one before it.
template <class T, class Square>
PLANISH_INLINE void for_each_square(const Run<T>& run, int64_t length, const Square& square) {
  constexpr int kSide = kLanes<T>;
  const int64_t whole_points = run.stored / 2 * 2 == run.stored ? run.stored : run.stored - 1;
  int64_t first = 0;
  if (run.lines == kSide && whole_points >= kSide) {
    for (; first < whole_points; first += kSide) {
      square(std::true_type{}, std::min(first, whole_points - kSide));
    }
    first = whole_points;
  }
  for (; first < length; first += kSide) square(std::false_type{}, first);
}

template <class Access, bool Interleaved, class T>
void read_run(const Run<T> run) {
  const int64_t in_squares = std::min(run.wanted, run.stored + (Interleaved ? run.stored % 2 : 0));
  for_each_square(run, in_squares, [&](auto full, int64_t first) __attribute__((always_inline)) {
    read_square<Access, Interleaved, full>(run, first);
  });
  for (int64_t first = in_squares; first < run.wanted; first += Interleaved ? 2 : 1) {
    store(place_of<Interleaved>(run, first, 0), Vec<T>{});
    if (Interleaved) store(place_of<Interleaved>(run, first, 1), Vec<T>{});
  }
}

template <class Access, bool Interleaved, class T>
void write_run(const Run<T> run, T scale) {
  for_each_square(run, run.stored, [&](auto full, int64_t first) __attribute__((always_inline)) {
    write_square<Access, Interleaved, full>(run, first, scale);
  });
}

// If the points of each line are consecutive, calls move(interleaved, run) for each run.
template <class T, class Move>
PLANISH_INLINE bool move_as_runs(const Signal<T>& signal, bool interleaved, int64_t line_step,
                                 const Slots<T>& slots, const Move& move) {
  const int64_t re_stored = std::min<int64_t>(signal.re_length, slots.points);
  const int64_t im_stored = std::min<int64_t>(signal.im_length, slots.points);
  const auto run = [&](std::byte* start, int64_t stored, int64_t wanted, T* work) {
    return Run<T>{start,       line_step,     stored,
                  wanted,      work,          slots.of_point,
                  slots.lanes, signal.window, !slots.is_prefetched};
  };
  if (interleaved && signal.step == 2) {
    move(std::true_type{}, run(signal.re, re_stored + im_stored, 2 * slots.points, slots.work));
    return true;
  }
  if (signal.step == 1) {
    move(std::false_type{}, run(signal.re, re_stored, slots.points, slots.work));
    move(std::false_type{}, run(signal.im, im_stored, slots.points, slots.work + kLanes<T>));
    return true;
  }
  return false;
}

template <class T>
void read_lines(const Signal<T>& signal, int64_t line_step, const Slots<T>& slots) {
  with_access(signal, [&]<class Access>(const Access access) {
    const auto read = [](auto interleaved, Run<T> run) { read_run<Access, interleaved>(run); };
    if (move_as_runs(signal, access.is_interleaved(), line_step, slots, read)) return;
    for (int point = 0; point < slots.points; ++point) {
      access.prefetch(point * signal.step + kLanes<T> * line_step);
      const int re_count = point < signal.re_length ? slots.lanes : 0;
      const int im_count = point < signal.im_length ? slots.lanes : 0;
      store_slot(slots.work + slots.of_point[point] * kSlotSize<T>,
                 access.read(point * signal.step, line_step, re_count, im_count));
    }
  });
  if (signal.halves_first) {
    T* first = slots.work + slots.of_point[0] * kSlotSize<T>;
    store_slot(first, {load<Vec<T>>(first) / 2, Vec<T>{}});
  }
}

template <class T>
void write_lines(const Signal<T>& signal, int64_t line_step, const Slots<T>& slots) {
  with_access(signal, [&]<class Access>(const Access access) {
    const auto write = [&](auto interleaved, Run<T> run) {
      write_run<Access, interleaved>(run, signal.scale);
    };
    if (move_as_runs(signal, access.is_interleaved(), line_step, slots, write)) return;
    const int64_t points = std::min<int64_t>(slots.points, signal.re_length);
    for (int point = 0; point < points; ++point) {
      access.prefetch(point * signal.step + kLanes<T> * line_step);
      access.write(point * signal.step, line_step, slots.lanes,
                   point < signal.im_length ? slots.lanes : 0,
                   load_slot(slots.work + slots.of_point[point] * kSlotSize<T>));
    }
  });
}

template <class T>
void read_columns(const Signal<T>& signal, int64_t first, int64_t pitch, const Slots<T>& where) {
  with_access(signal, [first, pitch, slots = where](const auto access) {
    for (int point = 0; point < slots.points; ++point) {
      access.prefetch_points(first + point * pitch + kLanes<T>);
      store_slot(slots.work + slots.of_point[point] * kSlotSize<T>,
                 access.read_points(first + point * pitch, slots.lanes));
    }
  });
}

template <class T>
void write_columns(const Signal<T>& signal, int64_t first, int64_t pitch, const Slots<T>& where) {
  with_access(signal, [first, pitch, slots = where](const auto access) {
    for (int point = 0; point < slots.points; ++point) {
      access.prefetch_points(first + point * pitch + kLanes<T>);
      access.write_points(first + point * pitch, slots.lanes,
                          load_slot(slots.work + slots.of_point[point] * kSlotSize<T>));
    }
  });
}

template <class T>
constexpr StagingKernels<T> kStagingKernels = {read_lines<T>, write_lines<T>, read_columns<T>,
                                               write_columns<T>};

}  // namespace
}  // namespace PLANISH_ISA

template <>
const fft::StagingKernels<float>& kernels_for<fft::StagingKernels<float>, PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kStagingKernels<float>;
}

template <>
const fft::StagingKernels<double>& kernels_for<fft::StagingKernels<double>, PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kStagingKernels<double>;
}

}  // namespace planish::cpu
