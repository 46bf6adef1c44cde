// Whole transforms of a few points, in registers (short_transform.h). A real one is a complex
// butterfly, from which the compiler drops what is zero or unwanted. An inverse is a forward one
// between two conjugations.
#include "common/butterflies.h"
#include "cpu/fft/pieces.h"
#include "cpu/fft/short_transform.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using namespace fft;

// The shortest rows do not repay the taking apart of a vector of 64 bytes.
template <class T, int N>
using ShortVec = Vec<T, std::min(kVectorBytes, N <= 4 ? 32 : 64) / sizeof(T)>;

// For lines with gaps both ways. One loop serves all lengths, which spares the compiler.
template <class V, int Parts>
[[gnu::noinline]] void gather_points(const Element<V>* source, ShortLayout layout, int points,
                                     V* parts) {
  int64_t offsets[kLanesOf<V>];
  for (int lane = 0; lane < kLanesOf<V>; ++lane)
    offsets[lane] = lane * layout.line_step * sizeof *source;
  for (int64_t point = 0; point < points; ++point, source += layout.point_step) {
    read_narrow_tile<Parts>(reinterpret_cast<const std::byte*>(source), offsets,
                            parts + point * Parts);
  }
}

// The input or the output of a block: `Points` in each line, of `Parts` each.
template <class V, int Points, int Parts>
class ShortLines {
 public:
  using T = Element<V>;
  static constexpr int kParts = Points * Parts;

  PLANISH_INLINE explicit ShortLines(ShortLayout layout) : layout_(layout) {
    for (int lane = 0; layout.line_step != Parts && lane < kWidth; ++lane)
      offsets_[lane] = lane * layout.line_step * sizeof(T);
  }

  PLANISH_INLINE int64_t line_step() const { return layout_.line_step; }

  PLANISH_INLINE void read(const T* source, V (&parts)[kParts]) const {
    if (layout_.line_step != Parts && layout_.point_step != Parts) {
      V gathered[kParts];
      gather_points<V, Parts>(source, layout_, Points, gathered);
      PLANISH_UNROLL
      for (int part = 0; part < kParts; ++part) parts[part] = gathered[part];
      return;
    }
    if (layout_.line_step != Parts) {
      PLANISH_UNROLL
      for (int next = 0; next < kParts; next += kPiece) {
        const int first = std::min(next, kParts - kPiece);
        read_narrow_tile<kPiece>(reinterpret_cast<const std::byte*>(source + first), offsets_,
                                 parts + first);
      }
      return;
    }
    PLANISH_UNROLL
    for (int part = 0; part < kParts; part += Parts, source += opaque(layout_.point_step)) {
      if constexpr (Parts == 1) {
        parts[part] = load<V>(source);
      } else {
        const Complex<V> point = deinterleave(load<V>(source), load<V>(source + kWidth));
        parts[part] = point.re;
        parts[part + 1] = point.im;
      }
    }
  }

  PLANISH_INLINE void write(T* target, const V (&parts)[kParts]) const {
    if (layout_.line_step != Parts) {
      PLANISH_UNROLL
      for (int first = 0; first < kInWideTiles; first += kWidth) {
        V rows[kWidth];
        PLANISH_UNROLL
        for (int part = 0; part < kWidth; ++part) rows[part] = parts[first + part];
        transpose(rows);
        PLANISH_UNROLL
        for (int line = 0; line < kWidth; ++line)
          store(reinterpret_cast<std::byte*>(target + first) + offsets_[line], rows[line]);
      }
      PLANISH_UNROLL
      for (int next = kInWideTiles; next < kParts; next += kPiece) {
        const int first = std::min(next, kParts - kPiece);
        write_narrow_tile<kPiece>(reinterpret_cast<std::byte*>(target + first), offsets_,
                                  parts + first);
      }
      return;
    }
    PLANISH_UNROLL
    for (int part = 0; part < kParts; part += Parts, target += opaque(layout_.point_step)) {
      if constexpr (Parts == 1) {
        store(target, parts[part]);
      } else {
        const Complex<V> point = {parts[part], parts[part + 1]};
        store(target, interleave<0>(point));
        store(target + kWidth, interleave<1>(point));
      }
    }
  }

 private:
  static constexpr int kWidth = kLanesOf<V>;
  static constexpr int kPiece =
      std::min<int>(kSlotBytes / sizeof(T), std::bit_floor<unsigned>(kParts));

  // Stores are scarcer than loads, so those of the widest vectors are whole where they can be.
  static constexpr int kInWideTiles = sizeof(V) == 64 ? kParts / kWidth * kWidth : 0;

  ShortLayout layout_;
  int64_t offsets_[kWidth] = {};
};

template <class T, int N, ShortKind Kind>
void transform(const ShortArguments<T>& arguments, const T* input, T* output, int64_t lines) {
  using enum ShortKind;
  using V = ShortVec<T, N>;
  constexpr bool kFromReal = Kind == real_to_complex || Kind == real_to_half;
  using From = ShortLines<V, Kind == half_to_real ? N / 2 + 1 : N, kFromReal ? 1 : 2>;
  using To = ShortLines<V, Kind == real_to_half ? N / 2 + 1 : N, Kind == half_to_real ? 1 : 2>;
  const From from(arguments.input);
  const To to(arguments.output);
  const T sign = arguments.inverse ? -1 : 1;
  const T scale = arguments.scale;
  constexpr auto is_real_bin = [](int bin) { return 2 * bin % N == 0; };

  for (int64_t next = 0; next < lines; next += kLanesOf<V>) {
    const int64_t line = std::min(next, lines - kLanesOf<V>);
    V x[From::kParts];
    V y[To::kParts];
    from.read(input + line * from.line_step(), x);
    Dft<N, T>::run(
        [&](int j) __attribute__((always_inline)) -> Complex<V> {
          if (kFromReal) return {x[j], V{}};
          if (Kind == half_to_real && is_real_bin(j)) return {x[2 * j], V{}};
          if (Kind == half_to_real && 2 * j > N)
            return {x[2 * (N - j)], -(x[2 * (N - j) + 1] * sign)};
          return {x[2 * j], x[2 * j + 1] * sign};
        },
        [&](int k, Complex<V> value) __attribute__((always_inline)) {
          if (Kind == half_to_real) {
            y[k] = value.re * scale;
          } else if (!kFromReal || 2 * k <= N) {
            y[2 * k] = value.re * scale;
            y[2 * k + 1] = kFromReal && is_real_bin(k) ? V{} : value.im * (scale * sign);
          }
        });
    PLANISH_UNROLL
    for (int k = N / 2 + 1; k < (Kind == real_to_complex ? N : 0); ++k) {
      y[2 * k] = y[2 * (N - k)];
      y[2 * k + 1] = -y[2 * (N - k) + 1];
    }
    to.write(output + line * to.line_step(), y);
  }
}

template <class T, int N>
constexpr std::array<ShortKernel<T>, 4> kernels_of_length() {
  using enum ShortKind;
  constexpr int kWidth = kLanesOf<ShortVec<T, N>>;
  return {{{transform<T, N, complex>, kWidth},
           {transform<T, N, real_to_complex>, kWidth},
           {transform<T, N, real_to_half>, kWidth},
           {transform<T, N, half_to_real>, kWidth}}};
}

template <class T, size_t... Index>
constexpr ShortKernels<T> short_kernels(std::index_sequence<Index...> /*lengths*/) {
  ShortKernels<T> all{};
  ((all.by_length[kShortLengths[Index]] = kernels_of_length<T, kShortLengths[Index]>()), ...);
  return all;
}

template <class T>
constexpr ShortKernels<T> kShortKernels =
    short_kernels<T>(std::make_index_sequence<kShortLengths.size()>());

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(fft::ShortKernels, kShortKernels)

}  // namespace planish::cpu
