// The FFT's load and store stages: work[positions[p], lane] = lines[lane, p], and back. Rows go
// through tiles that are transposed in registers. Other lines go a point at a time, in the largest
// pieces that neighbouring lanes share.
#include "cpu/fft/pieces.h"
#include "cpu/fft/signal_access.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using namespace fft;

// Moves one signal into work space, or out of it.
template <class T, class Access, bool Reads>
class Mover {
 public:
  PLANISH_INLINE Mover(const Signal<T>& signal, const LaneOffsets& lanes, const WorkBlock<T>& block)
      : signal_(signal), lanes_(lanes), block_(block) {}

  PLANISH_INLINE void run() const {
    const auto re_points = static_cast<int>(std::min<int64_t>(signal_.re_length, block_.points));
    const auto im_points = static_cast<int>(std::min<int64_t>(signal_.im_length, block_.points));
    const bool is_interleaved = Access(signal_).is_interleaved();
    const int whole = is_interleaved ? im_points : 0;
    if (is_interleaved) move<2>({signal_.re, block_.work, 0, whole});
    if (whole < re_points) move<1>({signal_.re, block_.work, whole, re_points});
    if (whole < im_points) move<1>({signal_.im, block_.work + kWidth, 0, im_points});
    if constexpr (Reads) {
      clear(block_.work, re_points);
      if (!block_.is_real) clear(block_.work + kWidth, im_points);
    }
  }

 private:
  using V = Vec<T>;
  static constexpr int kWidth = kLanes<T>;
  static constexpr int kPartBytes = Access::kPartBytes;
  static constexpr bool kIsNative = kPartBytes == sizeof(T);
  static constexpr int kSlot = kSlotBytes / sizeof(T);

  // Points of every line: whole ones, or only their real or their imaginary parts.
  struct Range {
    std::byte* memory;  // of point 0
    T* work;            // of position 0
    int begin;
    int end;
  };

  PLANISH_INLINE void clear(T* work, int point) const {
    for (; point < block_.points; ++point) {
      T* vector = work + block_.positions[point] * kVecParts<T>;
      for (int block = 0; block < block_.blocks; ++block, vector += block_.block_step) {
        store(vector, V{});
      }
    }
  }

  // `Parts` of each point lie side by side in memory.
  template <int Parts>
  PLANISH_INLINE void move(Range range) const {
    if (lanes_.together == kWidth) return move_points<Parts, kWidth>(range);
    if (lanes_.together == 1 && signal_.step == Parts) range.begin = move_rows<Parts>(range);
    if (range.begin < range.end) move_pieces<Parts, kIsNative ? kWidth / 2 : 1>(range);
  }

  template <int Parts, int Together>
  PLANISH_INLINE void move_pieces(const Range& range) const {
    if constexpr (Together > 1) {
      if (lanes_.together < Together) return move_pieces<Parts, Together / 2>(range);
    }
    move_points<Parts, Together>(range);
  }

  // Returns the first point that it has left. A ragged end is covered by a tile that overlaps the
  // one before it.
  template <int Parts>
  [[gnu::noinline]] int move_rows(const Range range) const {
    constexpr int kWide = kWidth / Parts;
    constexpr int kNarrow = kIsNative ? kSlot / Parts : kWide;
    const int count = range.end - range.begin;
    if (count < kNarrow) return range.begin;
    const bool overlaps = count > kWide && (kNarrow == kWide || count % kWide > kWide / 2);
    const int wide_end = overlaps ? range.end : range.end - count % kWide;

    Mover mine = *this;  // a copy, which stores cannot alias
    T* work = range.work;
    for (int block = 0; block < mine.block_.blocks; ++block) {
      int point = range.begin;
      for (; point < wide_end; point += kWide) {
        mine.move_tile<Parts, kWidth>(range.memory, work, std::min(point, wide_end - kWide));
      }
      for (; kNarrow < kWide && point < range.end; point += kNarrow) {
        mine.move_tile<Parts, kNarrow * Parts>(range.memory, work,
                                               std::min(point, range.end - kNarrow));
      }
      work += mine.block_.block_step;
      mine.lanes_.offsets += kWidth;
    }
    return range.end;
  }

  // `Side` parts of each line: a vector's worth, or a slot's.
  template <int Parts, int Side>
  PLANISH_INLINE void move_tile(std::byte* memory, T* work, int64_t point) const {
    memory += point * Parts * kPartBytes;
    const int64_t* offsets = lanes_.offsets;
    const auto place_of = [&](int part) __attribute__((always_inline)) {
      return work + block_.positions[point + part / Parts] * kVecParts<T> + part % Parts * kWidth;
    };
    // So many lines at once are more streams than the hardware follows.
    if (!block_.is_prefetched) {
      PLANISH_UNROLL
      for (int line = 0; line < kWidth; ++line) {
        __builtin_prefetch(memory + lanes_.ahead + offsets[line], 0, kSecondLevel);
      }
    }

    V parts[Side];
    if constexpr (Reads) {
      read_tile(memory, parts);
      if (signal_.weights != nullptr) {
        PLANISH_UNROLL
        for (int part = 0; part < Side; ++part)
          parts[part] *= signal_.weights[point * Parts + part];
      }
      PLANISH_UNROLL
      for (int part = 0; part < Side; ++part) store(place_of(part), parts[part]);
    } else {
      PLANISH_UNROLL
      for (int part = 0; part < Side; ++part) parts[part] = load<V>(place_of(part)) * signal_.scale;
      write_tile(memory, parts);
    }
  }

  template <int Side>
  PLANISH_INLINE void read_tile(const std::byte* memory, V (&parts)[Side]) const {
    if constexpr (Side < kWidth) {
      read_narrow_tile<Side>(memory, lanes_.offsets, parts);
    } else {
      PLANISH_UNROLL
      for (int line = 0; line < kWidth; ++line) {
        parts[line] = keep_in_register(Access::load_whole(memory + lanes_.offsets[line]));
      }
      transpose(parts);
    }
  }

  template <int Side>
  PLANISH_INLINE void write_tile(std::byte* memory, V (&parts)[Side]) const {
    if constexpr (Side < kWidth) {
      write_narrow_tile<Side>(memory, lanes_.offsets, parts);
    } else {
      transpose(parts);
      PLANISH_UNROLL
      for (int line = kWidth - 1; line >= 0; --line) {
        Access::store_whole(memory + lanes_.offsets[line], parts[line]);
      }
    }
  }

  // Blocks are innermost, since they are neighbours in memory.
  template <int Parts, int Together>
  [[gnu::noinline]] void move_points(const Range range) const {
    const Mover mine = *this;  // a copy, which stores cannot alias
    for (int point = range.begin; point < range.end; ++point) {
      std::byte* memory = range.memory + point * mine.signal_.step * kPartBytes;
      T* work = range.work + mine.block_.positions[point] * kVecParts<T>;
      const int64_t* offsets = mine.lanes_.offsets;
      for (int block = 0; block < mine.block_.blocks; ++block) {
        const std::byte* upcoming = memory + mine.lanes_.ahead + offsets[0];
        __builtin_prefetch(upcoming, 0, kSecondLevel);
        if (Parts * kVectorBytes > 64) __builtin_prefetch(upcoming + 64, 0, kSecondLevel);
        if constexpr (Reads) {
          mine.read_point<Parts, Together>(memory, offsets, work, point);
        } else {
          mine.write_point<Parts, Together>(memory, offsets, work);
        }
        offsets += kWidth / Together;
        work += mine.block_.block_step;
      }
    }
  }

  template <int Parts, int Together>
  PLANISH_INLINE void read_point(const std::byte* memory, const int64_t* offsets, T* work,
                                 int64_t point) const {
    V parts[Parts];
    if constexpr (Together == kWidth) {
      PLANISH_UNROLL
      for (int half = 0; half < Parts; ++half) {
        const std::byte* source = memory + offsets[0] + half * kWidth * kPartBytes;
        parts[half] =
            block_.lanes == kWidth
                ? Access::load_whole(source)
                : Access::load_parts(source, 1,
                                     Access::count_under(Parts * block_.lanes, half * kWidth));
      }
    } else if constexpr (kIsNative) {
      PLANISH_UNROLL
      for (int half = 0; half < Parts; ++half) {
        parts[half] = gather<V, Together * Parts * kPartBytes>(
            memory, offsets + half * kWidth / Together / 2);
      }
    } else {
      std::byte narrow[Parts * kWidth * kPartBytes];
      for (int lane = 0; lane < kWidth; ++lane) {
        std::memcpy(narrow + lane * Parts * kPartBytes, memory + offsets[lane], Parts * kPartBytes);
      }
      for (int half = 0; half < Parts; ++half)
        parts[half] = Access::load_whole(narrow + half * kWidth * kPartBytes);
    }
    if constexpr (Parts == 2) {
      const ComplexVec<T> value = deinterleave(parts[0], parts[1]);
      parts[0] = value.re;
      parts[1] = value.im;
    }
    PLANISH_UNROLL
    for (int part = 0; part < Parts; ++part) {
      if (signal_.weights != nullptr) parts[part] *= signal_.weights[point * signal_.step + part];
      store(work + part * kWidth, parts[part]);
    }
  }

  template <int Parts, int Together>
  PLANISH_INLINE void write_point(std::byte* memory, const int64_t* offsets, const T* work) const {
    V parts[Parts] = {load<V>(work) * signal_.scale};
    if constexpr (Parts == 2) {
      const ComplexVec<T> value = {parts[0], load<V>(work + kWidth) * signal_.scale};
      parts[0] = interleave<0>(value);
      parts[1] = interleave<1>(value);
    }
    if constexpr (Together == kWidth) {
      PLANISH_UNROLL
      for (int half = 0; half < Parts; ++half) {
        std::byte* target = memory + offsets[0] + half * kWidth * kPartBytes;
        if (block_.lanes == kWidth) {
          Access::store_whole(target, parts[half]);
        } else {
          Access::store_parts(target, 1, Access::count_under(Parts * block_.lanes, half * kWidth),
                              parts[half]);
        }
      }
    } else if constexpr (kIsNative) {
      PLANISH_UNROLL
      for (int half = Parts - 1; half >= 0; --half) {
        scatter<Together * Parts * kPartBytes>(memory, offsets + half * kWidth / Together / 2,
                                               parts[half]);
      }
    } else {
      std::byte narrow[Parts * kWidth * kPartBytes];
      for (int half = 0; half < Parts; ++half)
        Access::store_whole(narrow + half * kWidth * kPartBytes, parts[half]);
      for (int lane = kWidth - 1; lane >= 0; --lane) {
        std::memcpy(memory + offsets[lane], narrow + lane * Parts * kPartBytes, Parts * kPartBytes);
      }
    }
  }

  Signal<T> signal_;
  LaneOffsets lanes_;
  WorkBlock<T> block_;
};

template <class T, bool Reads>
void move_blocks(const Signal<T>& signal, const LaneOffsets& lanes, const WorkBlock<T>& block) {
  with_access(signal, [&]<class Access>(const Access& /*access*/) {
    Mover<T, Access, Reads>(signal, lanes, block).run();
  });
  for (int index = 0; Reads && signal.halves_first && index < block.blocks; ++index) {
    T* first = point_in(block, 0) + index * block.block_step;
    store_split(first, {load<Vec<T>>(first) / 2, Vec<T>{}});
  }
}

template <class T, bool Reads>
void move_lines(const Signal<T>& signal, int64_t line_step, const WorkBlock<T>& block) {
  const int64_t step = line_step * signal.part_bytes();
  int64_t offsets[kLanes<T>];
  for (int lane = 0; lane < kLanes<T>; ++lane)
    offsets[lane] = std::min(lane, block.lanes - 1) * step;
  const int together = signal.is_side_by_side(line_step) ? kLanes<T> : 1;
  move_blocks<T, Reads>(signal, {offsets, together, kLanes<T> * step}, block);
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
constexpr StagingKernels<T> kStagingKernels = {
    move_blocks<T, true>, move_blocks<T, false>, move_lines<T, true>, move_lines<T, false>,
    read_columns<T>,      write_columns<T>,      copy_line<T>};

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(fft::StagingKernels, kStagingKernels)

}  // namespace planish::cpu
