// For each strip: measure its blocks, choose and store their scales, then encode and store its
// runs.
#include <cfloat>
#include <cmath>
#include <cstring>

#include "cpu/elements/elements.h"
#include "cpu/elements/strips.h"

namespace planish::cpu {
namespace {

class Quantizer {
 public:
  Quantizer(const BlockGrid& grid, const BlockFormat& format, const Array& values,
            const BlockParts& parts)
      : grid_(grid),
        format_(format),
        values_(values),
        parts_(parts),
        limits_(limits_of(format)),
        widen_(values.dtype(), DType::float32),
        narrow_(DType::float32, format.scales) {}

  void quantize_floats(const Strip& strip) const {
    Line<float> widened;
    Line<float> biases;
    Line<float> factors;
    const float* row = nullptr;
    if (format_.pass == BlockPass::encode) {
      std::copy_n(parts_.biases.data<float>() + strip.first_block, strip.blocks, factors.values);
    } else if (strip.rows == 1 && strip.columns <= kRunValues) {
      row = read(strip.first, strip.columns, widened);
      measure(strip, row, biases, factors);
      prefetch(values_, strip.first + strip.columns, strip.columns);
    } else {
      measure_by_columns(strip, factors);
    }
    if (format_.pass == BlockPass::measure) {
      std::copy_n(factors.values, strip.blocks, parts_.biases.data<float>() + strip.first_block);
      return;
    }
    Line<float> scales;
    kernels_.choose(format_.rule, limits_, strip.blocks, biases.values, factors.values,
                    scales.values);

    Line<float> by_column;
    const RunScales run_scales = scales_of_runs(grid_, strip, factors, biases, by_column);
    if (format_.record != Record::none) return write_records(strip, row, run_scales, scales);
    write_scales(scales, strip.blocks, run_of(parts_.scales, strip.first_block, 0).start());
    if (has_bias(format_.rule))
      write_scales(biases, strip.blocks, run_of(parts_.biases, strip.first_block, 0).start());
    for_each_run(grid_, strip, [&](int64_t first, int64_t count) {
      write_codes(row != nullptr ? row : read(first, count, widened), first, count, run_scales);
    });
  }

  // The quotients that need float64 are worked out here, and the steps divide them by 1.
  void quantize_doubles(const Strip& strip) const {
    Line<double> numbers;
    measure_by_columns(strip, numbers);
    Line<float> factors;
    std::transform(numbers.values, numbers.values + strip.blocks, factors.values,
                   [&](double largest) { return unrounded_scale(largest); });
    ScaleLimits limits = limits_;
    limits.top_code = 1;
    limits.top_exponent = 0;
    Line<float> unused;
    Line<float> scales;
    kernels_.choose(format_.rule, limits, strip.blocks, unused.values, factors.values,
                    scales.values);
    write_scales(scales, strip.blocks, run_of(parts_.scales, strip.first_block, 0).start());

    const RealKernels& math = math_kernels(DType::float64);
    Line<double> by_column;
    std::copy_n(factors.values, strip.blocks, numbers.values);
    math.repeat(numbers.values, std::min(strip.columns, kRunValues), grid_.block_columns,
                by_column.values);
    const ElementStages dividing{kNoCast, kNoCast, math.of(MathOperation::divide)};
    const InnerLoop divide(dividing, {DType::float64, DType::float64, DType::float64}, 2);
    for_each_run(grid_, strip, [&](int64_t first, int64_t count) {
      constexpr float kOne = 1;
      divide.run({numbers.bytes(), run_of(values_, first, count).start(), by_column.bytes()},
                 count);
      kernels<CastKernels>().to_odd_float32[DType::float64](numbers.values, factors.values,
                                                            round_up(count, kCastUnroll));
      write_codes(factors.values, first, count,
                  {&kOne, nullptr, std::countr_zero(uint64_t{kRunValues})});
    });
  }

 private:
  // A run as float32, which the steps may read past.
  const float* read(int64_t first, int64_t count, Line<float>& room) const {
    std::byte* source = run_of(values_, first, count).start();
    if (values_.dtype() == DType::float32 && first + kRunValues <= values_.size())
      return reinterpret_cast<const float*>(source);
    widen_(source, room.values, count);
    std::fill(room.values + count, room.values + kRunValues, 0);
    return room.values;
  }

  void measure(const Strip& strip, const float* row, Line<float>& lows, Line<float>& highs) const {
    const int64_t block = grid_.block_columns;
    if ((block == 16 || block == 32 || block == 64) && strip.columns == strip.blocks * block)
      return kernels_.measure(format_.rule, row, strip.blocks, block, lows.values, highs.values);
    raise_maxima(strip, row, highs);
  }

  template <class Real>
  void raise_maxima(const Strip& strip, const Real* row, Line<Real>& maxima) const {
    std::fill_n(maxima.values, round_up(strip.blocks, kBlockGranule), 0);
    math_kernels(dtype_of<Real>())
        .raise_maxima(row, std::min(strip.columns, kRunValues), grid_.block_columns, maxima.values);
  }

  template <class Real>
  void measure_by_columns(const Strip& strip, Line<Real>& maxima) const {
    constexpr DType real = dtype_of<Real>();
    const ElementStages measuring{CastChain::between(values_.dtype(), real), kNoCast,
                                  math_kernels(real).larger_magnitude};
    const InnerLoop raise(measuring, {real, values_.dtype(), real}, 2);
    Line<Real> by_column;
    std::fill_n(by_column.values, std::min(strip.columns, kRunValues), 0);
    for_each_run(grid_, strip, [&](int64_t first, int64_t count) {
      if (strip.rows > 1) prefetch(values_, first + kRowsAhead * grid_.columns, count);
      raise.run({by_column.bytes(), run_of(values_, first, count).start(), by_column.bytes()},
                count);
    });
    raise_maxima(strip, by_column.values, maxima);
  }

  float unrounded_scale(double largest) const {
    if (!std::isfinite(largest)) return NAN;
    if (largest == 0) return 0;
    const int exponent = std::ilogb(largest) - static_cast<int>(limits_.top_exponent);
    const double scale =
        format_.rule == ScaleRule::mx ? std::ldexp(1.0, exponent) : largest / limits_.top_code;
    return static_cast<float>(std::clamp<double>(scale, FLT_TRUE_MIN, FLT_MAX));
  }

  void write_scales(Line<float>& scales, int64_t count, std::byte* destination) const {
    if (format_.scales != DType::float8_e8m0fnu) return narrow_(scales.values, destination, count);
    std::transform(scales.values, scales.values + count, destination, [](float scale) {
      return static_cast<std::byte>(std::bit_cast<uint32_t>(scale) >> 23);
    });
  }

  void write_codes(const float* row, int64_t first, int64_t count, const RunScales& scales) const {
    alignas(64) std::byte unpacked[kRunValues];
    const Tile target = run_of(parts_.codes, first, count);
    const bool is_direct = target.is_dense() && count % kCastUnroll == 0;
    kernels_.encode(format_.rule, format_.codes, row, count, scales,
                    reinterpret_cast<uint8_t*>(is_direct ? target.start() : unpacked));
    if (!is_direct) kernels<MoveKernels>().scatter(unpacked, target);
  }

  void write_records(const Strip& strip, const float* row, const RunScales& run_scales,
                     Line<float>& scales) const {
    alignas(64) uint8_t codes[kRunValues];
    alignas(64) std::byte narrowed[kRunValues];
    write_scales(scales, strip.blocks, narrowed);
    kernels_.encode(format_.rule, format_.codes, row, strip.columns, run_scales, codes);
    kernels_.pack(format_.record, codes, narrowed, strip.blocks,
                  records_at(parts_.codes, format_.record, strip.first));
  }

  const BlockKernels& kernels_ = kernels<BlockKernels>();
  const BlockGrid& grid_;
  const BlockFormat& format_;
  const Array& values_;
  const BlockParts& parts_;
  ScaleLimits limits_;
  Converter widen_;
  Converter narrow_;
};

}  // namespace

void quantize(const BlockGrid& grid, const BlockFormat& format, const Array& values,
              const BlockParts& parts) {
  const Quantizer quantizer(grid, format, values, parts);
  const auto run =
      values.dtype() == DType::float64 ? &Quantizer::quantize_doubles : &Quantizer::quantize_floats;
  for_each_strip(grid, [&](const Strip& strip) { (quantizer.*run)(strip); });
}

}  // namespace planish::cpu
