// The FFT's load and store stages: work[positions[p], lane] = lines[lane, p], and back. Rows go
// through square tiles that are transposed in registers, and other lines a point at a time.
#include "cpu/fft/signal_access.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using namespace fft;

// The same run of consecutive parts in each of several lines, and where it lies in work space.
// It is a plane of real or imaginary parts, or both in turn.
template <class T>
struct Run {
  std::byte* start;
  int64_t line_step;
  int64_t stored;  // how many parts exist in memory
  int64_t wanted;  // how many the work space holds
  T* work;         // at the real or the imaginary part of position 0
  const int32_t* positions;
  int lines;
  const T* weights;
  bool prefetches;
};

template <bool Interleaved, class T>
PLANISH_INLINE T* place_of(const Run<T>& run, int64_t first, int part) {
  if (!Interleaved) return run.work + run.positions[first + part] * kVecParts<T>;
  return run.work + run.positions[first / 2 + part / 2] * kVecParts<T> + part % 2 * kLanes<T>;
}

// So many lines at once are more streams than the hardware follows.
template <class Access, class T>
PLANISH_INLINE void prefetch_next_group(const Run<T>& run, const std::byte* part) {
  __builtin_prefetch(part + kLanes<T> * run.line_step * Access::kPartBytes, 0, kSecondLevel);
}

// `Full` says that there are kLanes lines, and kLanes stored parts from `first`.
template <class Access, bool Interleaved, bool Full, class T>
PLANISH_INLINE void read_tile(const Run<T>& run, int64_t first) {
  const int count = Full ? kLanes<T> : Access::count_under(run.stored, first);
  Vec<T> rows[kLanes<T>];
  const std::byte* source = run.start + first * Access::kPartBytes;
  PLANISH_UNROLL
  for (int line = 0; line < kLanes<T>;
       ++line, source += opaque(run.line_step * Access::kPartBytes)) {
    if (Full && run.prefetches) prefetch_next_group<Access>(run, source);
    rows[line] = Access::load_parts(source, 1, Full || line < run.lines ? count : 0);
  }
  if (run.weights != nullptr) {
    const Vec<T> weights =
        Full ? load<Vec<T>>(run.weights + first) : load_first<Vec<T>>(run.weights + first, count);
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
PLANISH_INLINE void write_tile(const Run<T>& run, int64_t first, T scale) {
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

// Calls tile(full, first) for tiles that cover `length` parts. A ragged end is covered by a
// full tile that overlaps the one before it.
template <class T, class Tile>
PLANISH_INLINE void for_each_tile(const Run<T>& run, int64_t length, const Tile& tile) {
  constexpr int kSide = kLanes<T>;
  const int64_t whole_points = run.stored / 2 * 2 == run.stored ? run.stored : run.stored - 1;
  int64_t first = 0;
  if (run.lines == kSide && whole_points >= kSide) {
    for (; first < whole_points; first += kSide) {
      tile(std::true_type{}, std::min(first, whole_points - kSide));
    }
    first = whole_points;
  }
  for (; first < length; first += kSide) tile(std::false_type{}, first);
}

template <class Access, bool Interleaved, class T>
void read_run(const Run<T> run) {
  const int64_t in_tiles = std::min(run.wanted, run.stored + (Interleaved ? run.stored % 2 : 0));
  for_each_tile(run, in_tiles, [&](auto full, int64_t first) __attribute__((always_inline)) {
    read_tile<Access, Interleaved, full>(run, first);
  });
  for (int64_t first = in_tiles; first < run.wanted; first += Interleaved ? 2 : 1) {
    store(place_of<Interleaved>(run, first, 0), Vec<T>{});
    if (Interleaved) store(place_of<Interleaved>(run, first, 1), Vec<T>{});
  }
}

template <class Access, bool Interleaved, class T>
void write_run(const Run<T> run, T scale) {
  for_each_tile(run, run.stored, [&](auto full, int64_t first) __attribute__((always_inline)) {
    write_tile<Access, Interleaved, full>(run, first, scale);
  });
}

// If the points of each line are consecutive, calls move(interleaved, run) for each run.
template <class T, class Move>
PLANISH_INLINE bool move_as_runs(const Signal<T>& signal, bool interleaved, int64_t line_step,
                                 const WorkBlock<T>& block, const Move& move) {
  const int64_t re_stored = std::min<int64_t>(signal.re_length, block.points);
  const int64_t im_stored = std::min<int64_t>(signal.im_length, block.points);
  const auto run = [&](std::byte* start, int64_t stored, int64_t wanted, T* work) {
    return Run<T>{start,       line_step,      stored,
                  wanted,      work,           block.positions,
                  block.lanes, signal.weights, !block.is_prefetched};
  };
  if (interleaved && signal.step == 2) {
    move(std::true_type{}, run(signal.re, re_stored + im_stored, 2 * block.points, block.work));
    return true;
  }
  if (signal.step == 1) {
    move(std::false_type{}, run(signal.re, re_stored, block.points, block.work));
    move(std::false_type{}, run(signal.im, im_stored, block.points, block.work + kLanes<T>));
    return true;
  }
  return false;
}

template <class T>
void read_lines(const Signal<T>& signal, int64_t line_step, const WorkBlock<T>& block) {
  with_access(signal, [&]<class Access>(const Access access) {
    const auto read = [](auto interleaved, Run<T> run) { read_run<Access, interleaved>(run); };
    if (move_as_runs(signal, access.is_interleaved(), line_step, block, read)) return;
    for (int point = 0; point < block.points; ++point) {
      access.prefetch(point * signal.step + kLanes<T> * line_step);
      const int re_count = point < signal.re_length ? block.lanes : 0;
      const int im_count = point < signal.im_length ? block.lanes : 0;
      store_split(point_in(block, point),
                  access.read(point * signal.step, line_step, re_count, im_count));
    }
  });
  if (signal.halves_first) {
    T* first = point_in(block, 0);
    store_split(first, {load<Vec<T>>(first) / 2, Vec<T>{}});
  }
}

template <class T>
void write_lines(const Signal<T>& signal, int64_t line_step, const WorkBlock<T>& block) {
  with_access(signal, [&]<class Access>(const Access access) {
    const auto write = [&](auto interleaved, Run<T> run) {
      write_run<Access, interleaved>(run, signal.scale);
    };
    if (move_as_runs(signal, access.is_interleaved(), line_step, block, write)) return;
    const int64_t points = std::min<int64_t>(block.points, signal.re_length);
    for (int point = 0; point < points; ++point) {
      access.prefetch(point * signal.step + kLanes<T> * line_step);
      access.write(point * signal.step, line_step, block.lanes,
                   point < signal.im_length ? block.lanes : 0, load_split(point_in(block, point)));
    }
  });
}

template <class T>
void read_columns(const Signal<T>& signal, int64_t first, int64_t pitch,
                  const WorkBlock<T>& where) {
  with_access(signal, [first, pitch, block = where](const auto access) {
    for (int point = 0; point < block.points; ++point) {
      access.prefetch_points(first + point * pitch + kLanes<T>);
      store_split(point_in(block, point), access.read_points(first + point * pitch, block.lanes));
    }
  });
}

template <class T>
void write_columns(const Signal<T>& signal, int64_t first, int64_t pitch,
                   const WorkBlock<T>& where) {
  with_access(signal, [first, pitch, block = where](const auto access) {
    for (int point = 0; point < block.points; ++point) {
      access.prefetch_points(first + point * pitch + kLanes<T>);
      access.write_points(first + point * pitch, block.lanes, load_split(point_in(block, point)));
    }
  });
}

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

template <class T>
constexpr StagingKernels<T> kStagingKernels = {read_lines<T>, write_lines<T>, read_columns<T>,
                                               write_columns<T>, copy_line<T>};

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(fft::StagingKernels, kStagingKernels)

}  // namespace planish::cpu
