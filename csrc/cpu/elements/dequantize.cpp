// For each strip: read its scales, then unpack and decode its runs.
#include "cpu/elements/elements.h"
#include "cpu/elements/strips.h"

namespace planish::cpu {
namespace {

// Other libraries' formats that need more than a product are defined in float32.
bool works_in_doubles(const BlockFormat& format, const Array& values) {
  return values.dtype() == DType::float64 && format.record == Record::none &&
         !has_bias(format.rule);
}

class Dequantizer {
 public:
  Dequantizer(const BlockGrid& grid, const BlockFormat& format, const BlockParts& parts,
              const Array& values)
      : grid_(grid),
        format_(format),
        parts_(parts),
        values_(values),
        widen_(format.scales, works_in_doubles(format, values) ? DType::float64 : DType::float32),
        narrow_(DType::float32, values.dtype()) {}

  void dequantize_floats(const Strip& strip) const {
    Line<float> scales;
    Line<float> biases;
    read_scales(parts_.scales, strip, scales);
    if (has_bias(format_.rule)) read_scales(parts_.biases, strip, biases);
    Line<float> by_column;
    const RunScales run_scales = scales_of_runs(grid_, strip, scales, biases, by_column);
    for_each_run(grid_, strip, [&](int64_t first, int64_t count) {
      if (strip.rows > 1) {
        prefetch(parts_.codes, first + kRowsAhead * grid_.columns, count);
        prefetch(values_, first + kRowsAhead * grid_.columns, count);
      }
      alignas(64) std::byte unpacked[kRunValues];
      write_values(read_codes(first, count, unpacked), format_.codes, first, count, run_scales);
    });
  }

  void dequantize_records(const Strip& strip) const {
    Line<float> scales;
    Line<float> biases;
    alignas(64) uint8_t codes[kRunValues];
    kernels_.unpack(format_.record, records_at(parts_.codes, format_.record, strip.first),
                    strip.columns / layout_of(format_.record).values, codes, scales.values,
                    biases.values);
    const RunScales run_scales{scales.values, biases.values,
                               std::countr_zero(static_cast<uint64_t>(grid_.block_columns))};
    write_values(codes, DType::int8, strip.first, strip.columns, run_scales);
  }

  void dequantize_doubles(const Strip& strip) const {
    constexpr DType real = DType::float64;
    const RealKernels& math = math_kernels(real);
    Line<double> scales;
    read_scales(parts_.scales, strip, scales);
    Line<double> by_column;
    math.repeat(scales.values, std::min(strip.columns, kRunValues), grid_.block_columns,
                by_column.values);
    const ElementStages multiplying{CastChain::between(format_.codes, real), kNoCast,
                                    math.of(MathOperation::multiply)};
    const InnerLoop multiply(multiplying, {real, format_.codes, real}, 2);
    for_each_run(grid_, strip, [&](int64_t first, int64_t count) {
      alignas(64) std::byte unpacked[kRunValues];
      multiply.run({run_of(values_, first, count).start(), read_codes(first, count, unpacked),
                    by_column.bytes()},
                   count);
    });
  }

 private:
  template <class Real>
  void read_scales(const Array& scales, const Strip& strip, Line<Real>& line) const {
    std::byte* source = run_of(scales, strip.first_block, strip.blocks).start();
    if (format_.scales != DType::float8_e8m0fnu) return widen_(source, line.values, strip.blocks);
    std::transform(source, source + strip.blocks, line.values, [](std::byte code) {
      return std::bit_cast<float>(mx_scale_bits(static_cast<uint32_t>(code)));
    });
  }

  // One to a byte, where the steps may read past them.
  std::byte* read_codes(int64_t first, int64_t count, std::byte* room) const {
    const Tile source = run_of(parts_.codes, first, count);
    if (source.is_dense() && count % kCastUnroll == 0) return source.start();
    kernels<MoveKernels>().gather(source, room, count);
    return room;
  }

  void write_values(const void* codes, DType dtype, int64_t first, int64_t count,
                    const RunScales& scales) const {
    Line<float> room;
    std::byte* target = run_of(values_, first, count).start();
    const bool is_direct = values_.dtype() == DType::float32 && count % kCastUnroll == 0;
    kernels_.decode(format_.rule, dtype, static_cast<const uint8_t*>(codes), count, scales,
                    is_direct ? reinterpret_cast<float*>(target) : room.values);
    if (!is_direct) narrow_(room.values, target, count);
  }

  const BlockKernels& kernels_ = kernels<BlockKernels>();
  const BlockGrid& grid_;
  const BlockFormat& format_;
  const BlockParts& parts_;
  const Array& values_;
  Converter widen_;
  Converter narrow_;
};

}  // namespace

void dequantize(const BlockGrid& grid, const BlockFormat& format, const BlockParts& parts,
                const Array& values) {
  const Dequantizer dequantizer(grid, format, parts, values);
  const auto run = format.record != Record::none      ? &Dequantizer::dequantize_records
                   : works_in_doubles(format, values) ? &Dequantizer::dequantize_doubles
                                                      : &Dequantizer::dequantize_floats;
  for_each_strip(grid, [&](const Strip& strip) { (dequantizer.*run)(strip); });
}

}  // namespace planish::cpu
