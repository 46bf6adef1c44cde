#include "ops/blocks.h"

#include <utility>

#include "cpu/elements/elements.h"
#include "gpu/elements/elements.h"
#include "ops/convert.h"

namespace planish {
namespace {

BlockGrid grid_of(const Array& array, const Dims& block) {
  const int64_t columns = array.shape().back();
  const int64_t block_columns = std::min(block.back(), columns);
  if (block.size() > 1 && block[block.size() - 2] > 1) {
    const int64_t rows = array.shape()[array.rank() - 2];
    return {array.size() / rows / columns, rows, columns, std::min(block[block.size() - 2], rows),
            block_columns};
  }
  // Rows of whole blocks join end to end, so that short ones cost no more than long ones.
  if (columns % block_columns == 0) return {1, 1, array.size(), 1, block_columns};
  return {1, array.size() / columns, columns, 1, block_columns};
}

// Moves the part of `axis` that lies inside a block in among the rows, which leaves a block of
// length 1 there. Zeros fill out a ragged block, and change no scale.
void fold_axis(int axis, const Array& input, const Array& output, Dims block,
               const BlockKernel& kernel) {
  const int row_axis = input.rank() - 2;
  int64_t& block_rows = block[block.size() - 2];
  const int64_t depth =
      std::min(std::exchange(block[block.size() - input.rank() + axis], 1), input.shape()[axis]);
  block_rows = std::min(block_rows, input.shape()[row_axis]) * depth;

  Dims folded = input.shape();
  folded[axis] = ceil_div(input.shape()[axis], depth);
  folded[row_axis] = input.shape()[row_axis] * depth;
  Dims padded = input.shape();
  padded[axis] = round_up(input.shape()[axis], depth);

  // Shows a padded array as (..., blocks on the axis, ..., rows, depth, columns).
  const auto split = [&](const Array& array) {
    Layout layout = array.layout();
    layout.shape.insert(row_axis + 1, depth);
    layout.strides.insert(row_axis + 1, layout.strides[axis]);
    layout.shape[axis] /= depth;
    layout.strides[axis] *= depth;
    return array.with_layout(layout);
  };
  const auto unpadded = [&](const Array& array) {
    return array.slice(axis, 0, input.shape()[axis]);
  };

  const Array padded_input = Array::empty(padded, input.dtype(), input.device());
  constexpr float kZero = 0;
  padded_input.slice(axis, input.shape()[axis], {}).assign(Array::wrap(&kZero, DType::float32, {}));
  convert_into(input, unpadded(padded_input));
  const Array results = Array::empty(split(padded_input).shape(), output.dtype(), output.device());
  run_on_blocks(dense_copy(split(padded_input), input.dtype()).reshape(folded),
                results.reshape(folded), block, kernel);

  const Array padded_output = Array::empty(padded, output.dtype(), output.device());
  convert_into(results, split(padded_output));
  convert_into(unpadded(padded_output), output);
}

// One thread or group takes a block, so a block as large as a tensor is cut into pieces. Both
// lengths are far above the cost of a scale, and leave a large tensor enough pieces to fill a GPU.
constexpr int64_t kLargestWholeBlock = 1 << 17;
constexpr int64_t kPieceValues = 1 << 14;

// A grid with a row for each block of `grid`, if those are large and each lies in one run.
std::optional<BlockGrid> in_pieces(const BlockGrid& grid) {
  const int64_t length = grid.block_rows * grid.block_columns;
  const bool are_runs = grid.rows % grid.block_rows == 0 &&
                        grid.columns % grid.block_columns == 0 &&
                        (grid.block_rows == 1 || grid.block_columns == grid.columns);
  if (length <= kLargestWholeBlock || !are_runs) return std::nullopt;
  return BlockGrid{1, grid.blocks(), length, 1, kPieceValues};
}

// One number for each block, repeated for each of its pieces.
Array for_each_piece(const Array& numbers, const BlockGrid& pieces) {
  return dense_copy(
      numbers.reshape({pieces.rows, 1}).broadcast_to({pieces.rows, pieces.blocks_across()}),
      numbers.dtype());
}

void quantize_pieces(const BlockGrid& pieces, BlockFormat format, const Array& values,
                     const BlockParts& parts) {
  const int64_t across = pieces.blocks_across();
  const Array of_pieces = Array::empty({pieces.rows, across}, DType::float32, values.device());
  const Array of_blocks = Array::empty({pieces.rows}, DType::float32, values.device());
  format.pass = BlockPass::measure;
  quantize_blocks(pieces, format, values, {parts.codes, parts.scales, of_pieces});
  quantize_blocks({1, pieces.rows, across, 1, across}, format, of_pieces,
                  {parts.codes, parts.scales, of_blocks});

  format.pass = BlockPass::encode;
  const Array scales = Array::empty(of_pieces.shape(), format.scales, values.device());
  quantize_blocks(pieces, format, values, {parts.codes, scales, for_each_piece(of_blocks, pieces)});
  convert_into(scales.select(1, 0), parts.scales.reshape({pieces.rows}));
}

}  // namespace

void check_quantizable(std::string_view function, DType dtype) {
  if (kind_of(dtype) == DTypeKind::complex || dtype == DType::float8_e8m0fnu)
    fail<TypeError>(function, "x has dtype ", dtype, ", but must be a real number type");
}

void check_dequantized(std::string_view function, DType dtype) {
  if (kind_of(dtype) != DTypeKind::floating || bits_of(dtype) < 16)
    fail<TypeError>(function, "dtype must be float64, float32, float16 or bfloat16, got ", dtype);
}

void quantize_blocks(const BlockGrid& grid, const BlockFormat& format, const Array& values,
                     const BlockParts& parts) {
  const std::optional<BlockGrid> pieces = in_pieces(grid);
  if (pieces && format.pass == BlockPass::both && values.dtype() != DType::float64)
    return quantize_pieces(*pieces, format, values, parts);
  (values.device() == Device::cpu ? cpu::quantize : gpu::quantize)(grid, format, values, parts);
}

void dequantize_blocks(const BlockGrid& grid, const BlockFormat& format, const BlockParts& parts,
                       const Array& values) {
  if (const std::optional<BlockGrid> pieces = in_pieces(grid)) {
    const Array scales = for_each_piece(parts.scales, *pieces);
    return dequantize_blocks(*pieces, format, {parts.codes, scales, scales}, values);
  }
  (values.device() == Device::cpu ? cpu::dequantize : gpu::dequantize)(grid, format, parts, values);
}

void run_on_blocks(const Array& input, const Array& output, const Dims& block,
                   const BlockKernel& kernel) {
  if (input.size() == 0) return;
  // Whole matrices are long rows, which need no copy.
  const auto spans = [&](int last) {
    return block[block.size() - last] >= input.shape()[input.rank() - last];
  };
  if (block.size() > 2 && spans(1) && spans(2)) {
    Dims shape = input.shape();
    shape[shape.size() - 2] *= shape.back();
    shape.erase(shape.size() - 1);
    Dims joined = block;
    joined.erase(joined.size() - 1);
    joined.back() = shape.back();
    return run_on_blocks(input.reshape(shape), output.reshape(shape), joined, kernel);
  }
  for (int index = 0; index + 2 < block.size(); ++index) {
    if (block[index] > 1)
      return fold_axis(input.rank() - block.size() + index, input, output, block, kernel);
  }
  kernel(grid_of(input, block), input, output);
}

}  // namespace planish
