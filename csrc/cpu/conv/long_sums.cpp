#include "cpu/conv/long_sums.h"

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "cpu/conv/plan.h"

namespace planish::cpu::conv {
namespace {

// More pieces than this are not added one after another.
constexpr int64_t kMostPieces = 64;

// Sets `out` to the sum of pieces [first, last). piece(index, block, adds) writes or adds one.
template <class T, class Piece>
void sum_pieces(const Kernels<T>& kernels, int64_t first, int64_t last, const Block<T>& out,
                const Piece& piece) {
  if (last - first <= kMostPieces) {
    for (int64_t index = first; index < last; ++index) piece(index, out, index > first);
    return;
  }
  check_interrupt();
  const int64_t middle = (first + last) / 2;
  sum_pieces(kernels, first, middle, out, piece);
  const Buffer<T> rest(out.channels * out.frames);
  sum_pieces(kernels, middle, last, {rest.data(), out.channels, out.frames, out.frames, 1}, piece);
  kernels.load({rest.data(), kDTypeOf<T>, out.frames, 1}, out, true);
}

}  // namespace

template <class T>
void multiply_in_pieces(const Kernels<T>& kernels, const Product<T>& product, void* sgemm) {
  const int64_t depth = even_cut(product.depth, kLongestProduct);
  const int64_t taps = depth < product.depth ? 1 : even_cut(product.taps, kLongestProduct / depth);
  const int64_t depth_pieces = ceil_div(product.depth, depth);
  const auto run = [&](int64_t index, const Block<T>& out, bool adds) {
    Product<T> piece = product;
    if (index > 0) piece.bias = nullptr;
    const int64_t k = take_axis(index, depth_pieces) * depth;
    const int64_t tap = index * taps;
    piece.input += tap * product.tap_stride + k;
    piece.weights += (tap * product.depth + k) * product.weight_pitch;
    piece.taps = std::min(taps, product.taps - tap);
    piece.depth = std::min(depth, product.depth - k);
    piece.out = out.data;
    piece.out_pitch = out.channel_stride;
    if constexpr (std::is_same_v<T, float>) {
      if (sgemm != nullptr) return multiply_by_sgemm(sgemm, piece, adds);
    }
    kernels.multiply(piece, adds);
  };
  sum_pieces(kernels, 0, ceil_div(product.taps, taps) * depth_pieces,
             {product.out, product.rows, product.columns, product.out_pitch, 1}, run);
}

template <class T>
void slide_in_pieces(const Kernels<T>& kernels, const Slide<T>& job) {
  const int64_t taps = std::min(job.taps, kLongestSum);
  const int64_t inputs = even_cut(job.inputs, std::min(kLongestSum / taps, job.inputs_together));
  const int64_t tap_pieces = ceil_div(job.taps, taps);
  const auto run = [&](int64_t index, const Block<T>& out, bool adds) {
    Slide<T> piece = job;
    if (index > 0) piece.bias = nullptr;
    const int64_t tap = take_axis(index, tap_pieces) * taps;
    const int64_t channel = index * inputs;
    piece.lines += channel * job.channel_pitch;
    if (job.tap_offsets != nullptr) {
      piece.tap_offsets += tap;
    } else {
      piece.lines += tap * job.tap_distance;
    }
    piece.weights += channel * job.input_stride + tap * job.tap_stride;
    piece.inputs = std::min(inputs, job.inputs - channel);
    piece.taps = std::min(taps, job.taps - tap);
    piece.out = out.data;
    piece.out_pitch = out.channel_stride;
    kernels.slide(piece, adds);
  };
  sum_pieces(kernels, 0, ceil_div(job.inputs, inputs) * tap_pieces,
             {job.out, job.outputs, job.frames, job.out_pitch, 1}, run);
}

template void multiply_in_pieces(const Kernels<float>&, const Product<float>&, void*);
template void multiply_in_pieces(const Kernels<double>&, const Product<double>&, void*);
template void slide_in_pieces(const Kernels<float>&, const Slide<float>&);
template void slide_in_pieces(const Kernels<double>&, const Slide<double>&);

}  // namespace planish::cpu::conv
