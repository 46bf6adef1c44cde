// A problem's operands and batch, in the terms of the FFT shader.
#pragma once

#include <algorithm>
#include <utility>

#include "core/fft/problem.h"
#include "fft/arguments.h"

namespace planish::gpu::fft {

// What a pass reads or writes.
struct PassOperand {
  const Array* array;
  const Array* imaginary;
  fft_pass::Form form;
  fft_pass::Part part;
  fft_pass::Operand operand;
  bool may_halve = false;  // real pairs that are also aligned complex64 values

  int64_t points() const { return form == fft_pass::kPairs ? operand.length / 2 : operand.length; }
};

// Up to kBatchAxes of the batch, innermost first.
struct Chunk {
  Loop<2>::Offsets offsets{};  // of the output and the input
  int64_t first = 0;           // its place along the innermost axis
  int64_t shape[fft_pass::kBatchAxes] = {1, 1, 1};

  int64_t lines() const { return shape[0] * shape[1] * shape[2]; }
};

PassOperand operand_of(const fourier::Problem& problem, bool is_input, const Loop<2>& batch);

// The side as the shader sees it, `offset` elements on.
PassOperand bound(PassOperand side, int64_t offset);

// Whether neighbouring lines are closer in memory than neighbouring points.
bool is_across(const PassOperand& side, const Loop<2>& batch);

// Dense scratch for a chunk. Lines that are neighbours in the operands stay so.
PassOperand scratch_operand(const Array& scratch, const Chunk& chunk, int64_t points,
                            bool batch_first);

// Calls body(chunk) for parts of the batch of at most `most_lines` lines.
template <class Body>
void for_each_chunk(Loop<2> batch, int64_t most_lines, const Body& body) {
  Chunk chunk;
  int inner = 0;
  int axis = batch.shape.size() - 1;
  for (; axis > 0 && inner + 1 < int{fft_pass::kBatchAxes} &&
         chunk.lines() * batch.shape[axis] <= most_lines;
       --axis) {
    chunk.shape[inner++] = std::exchange(batch.shape[axis], 1);
  }
  const int64_t length = std::exchange(batch.shape[axis], 1);
  const int64_t slice = most_lines / chunk.lines();
  for (int64_t outer = 0; outer < batch.size(); ++outer) {
    const auto [to, from] = batch.offsets_at(outer);
    for (int64_t first = 0; first < length; first += slice) {
      chunk.shape[inner] = std::min(slice, length - first);
      chunk.offsets = {to + first * batch.strides[0][axis], from + first * batch.strides[1][axis]};
      chunk.first = inner == 0 ? first : 0;
      body(chunk);
    }
  }
}

}  // namespace planish::gpu::fft
