// NVIDIA's form of the TileProduct in metal/conv/tile_product.h, which describes it.
//
// Sums lie as the mma instruction wants them. Of each block of 16 columns by 8 frames, lane l has
// columns l / 4 and l / 4 + 8, and frames 2 * (l % 4) and the next. The order of a sum's terms is
// free, so a lane takes four neighbours of a row in one load, whichever the instruction names.
#pragma once

#include "drivers/msl/stdlib/vectors.h"

#define PLANISH_HAS_TILE_PRODUCT 1

namespace msl {

// Four values of 16 bits.
using Quad = uint2;

#define MSL_MMA(type)                                                        \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)               \
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(frames.x), "r"(frames.y))

template <class T>
MSL_INLINE void mma(float4& sums, Quad upper, Quad lower, Quad frames) {
  if constexpr (same<T, half>) {
    MSL_MMA("f16");
  } else {
    MSL_MMA("bf16");
  }
}

// Floats as exact sums of three bfloats, each with eight of the 24 bits.
struct Thirds {
  Quad high, middle, low;

  Thirds() = default;
  MSL_INLINE explicit Thirds(float4 values) {
    high = take_leading(values);
    middle = take_leading(values);
    low = take_leading(values);
  }

 private:
  MSL_INLINE static uint take_leading(float& first, float& second) {
    const uint pair = __byte_perm(as_type<uint>(first), as_type<uint>(second), 0x7632);
    first -= as_type<float>(as_type<uint>(first) & 0xffff0000);
    second -= as_type<float>(as_type<uint>(second) & 0xffff0000);
    return pair;
  }
  MSL_INLINE static Quad take_leading(float4& values) {
    return {take_leading(values.x, values.y), take_leading(values.z, values.w)};
  }
};

// A float32 product from six exact bfloat ones; the three left out are below float32's last bit.
// The matrix unit truncates as it adds, so these are summed apart, the small ones first.
MSL_INLINE void add_split_product(float4& sums, Thirds upper, Thirds lower, Thirds frames,
                                  bool mends_nans) {
  float4 part(0.0f);
  mma<bfloat>(part, upper.low, lower.low, frames.high);
  mma<bfloat>(part, upper.high, lower.high, frames.low);
  mma<bfloat>(part, upper.middle, lower.middle, frames.middle);
  mma<bfloat>(part, upper.middle, lower.middle, frames.high);
  mma<bfloat>(part, upper.high, lower.high, frames.middle);
  // The lesser parts of an infinity are NaN. Dropping that leaves the leading product to decide.
  constexpr float kLowest = -0x1.fffffep127f;
  if (!mends_nans) {
    part = {larger(part.x, kLowest), larger(part.y, kLowest), larger(part.z, kLowest),
            larger(part.w, kLowest)};
  }
  mma<bfloat>(part, upper.high, lower.high, frames.high);
  sums += part;
}

#ifdef MSL_NO_MMA
constexpr bool kHasMma = false;
#else
constexpr bool kHasMma = __CUDA_ARCH__ >= 800;
#endif

// Only on data-centre GPUs are six products on the matrix units quicker than one without them.
constexpr bool kSplitsFloats =
    __CUDA_ARCH__ == 800 || __CUDA_ARCH__ / 100 == 9 || __CUDA_ARCH__ / 100 == 10;

}  // namespace msl

namespace planish {

template <class T, int Frames>
class TileProduct {
  using Four = metal::vec<T, 4>;
  static constexpr int kBlocks = Frames / 8;
  static constexpr bool kUsesMma = msl::kHasMma && (sizeof(T) == 2 || msl::kSplitsFloats);

 public:
  struct Weights {
    Four fours[4];
  };

  MSL_INLINE static Weights load_weights(const T* source) {
    const Four* rows = reinterpret_cast<const Four*>(source);
    Weights weights;
#pragma unroll
    for (int j = 0; j < 4; ++j) weights.fours[j] = (rows + msl::lane())[32 * j];
    return weights;
  }

  MSL_INLINE void clear() {
#pragma unroll
    for (int i = 0; i < 2 * kBlocks; ++i) sums_[i / 2][i % 2] = float4(0.0f);
  }

  MSL_INLINE void add(const T* frames, const Weights& weights, bool mends_nans = false) {
    const Four* rows = reinterpret_cast<const Four*>(frames);
    if constexpr (!kUsesMma) {
      add_by_lanes(rows, weights);
    } else if constexpr (sizeof(T) == 2) {
      add_by_units<msl::Quad>(rows, weights, mends_nans);
    } else {
      add_by_units<msl::Thirds>(rows, weights, mends_nans);
    }
  }

  MSL_INLINE void store(int frame_block, int column_block, float* place, uint pitch) const {
    place += msl::lane() % 4 * 2 * pitch + msl::lane() / 4;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const float4 sums = sums_[2 * frame_block + i][column_block / 2];
      place[8 * i * pitch] = column_block % 2 == 0 ? sums.x : sums.z;
      place[(8 * i + 1) * pitch] = column_block % 2 == 0 ? sums.y : sums.w;
    }
  }

 private:
  MSL_INLINE static auto operand(const Four& values) {
    if constexpr (sizeof(T) == 2) {
      return reinterpret_cast<const msl::Quad&>(values);
    } else {
      return msl::Thirds(values);
    }
  }

  template <class Operand>
  MSL_INLINE void add_by_units(const Four* rows, const Weights& weights, bool mends_nans) {
    Operand columns[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) columns[j] = operand(weights.fours[j]);
#pragma unroll
    for (int i = 0; i < kBlocks; ++i) {
      const Operand frames = operand((rows + msl::lane())[32 * i]);
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        if constexpr (sizeof(T) == 2) {
          msl::mma<T>(sums_[i][j], columns[2 * j], columns[2 * j + 1], frames);
        } else {
          msl::add_split_product(sums_[i][j], columns[2 * j], columns[2 * j + 1], frames,
                                 mends_nans);
        }
      }
    }
  }

  MSL_INLINE static void add_dot(float& sum, float4 a, float4 b) {
    sum = fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
  }

  // Four lanes have the same columns, and pass their quarters of the weights round.
  MSL_INLINE void add_by_lanes(const Four* rows, Weights weights) {
    rows += msl::lane() % 4 * 8;
    const uint next_lane = msl::lane() / 4 * 4 + (msl::lane() + 1) % 4;
#pragma unroll 1
    for (int step = 0; step < 4; ++step) {
      const uint k = (step + msl::lane()) % 4;
      float4 columns[4];
#pragma unroll
      for (int j = 0; j < 4; ++j) columns[j] = float4(weights.fours[j]);
#pragma unroll
      for (int i = 0; i < kBlocks; ++i) {
        const float4 first((rows + k)[32 * i]);
        const float4 second((rows + k)[32 * i + 4]);
#pragma unroll
        for (int j = 0; j < 2; ++j) {
          add_dot(sums_[i][j].x, columns[2 * j], first);
          add_dot(sums_[i][j].y, columns[2 * j], second);
          add_dot(sums_[i][j].z, columns[2 * j + 1], first);
          add_dot(sums_[i][j].w, columns[2 * j + 1], second);
        }
      }
      if (step == 3) break;
#pragma unroll
      for (Four& four : weights.fours) four = msl::shuffle(four, next_lane, 0);
    }
  }

  float4 sums_[kBlocks][2];
};

}  // namespace planish
