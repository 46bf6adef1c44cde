// Products and slides of any length, from kernels that add their terms one after another.
//
// The rounding error of such a sum grows with the root of its length, and with the length itself
// when the terms are alike, as in the mean of a constant. So a long sum is made in pieces, and
// many pieces are added pairwise.
#pragma once

#include "cpu/conv/kernels.h"

namespace planish::cpu::conv {

// `sgemm` is null for the vector kernels.
template <class T>
void multiply_in_pieces(const Kernels<T>& kernels, const Product<T>& product, void* sgemm);

template <class T>
void slide_in_pieces(const Kernels<T>& kernels, const Slide<T>& job);

template <class T>
void multiply(const Kernels<T>& kernels, const Product<T>& product, void* sgemm = nullptr) {
  const bool is_short = product.taps * product.depth <= kLongestProduct;
  is_short&& sgemm == nullptr ? kernels.multiply(product, false)
                              : multiply_in_pieces(kernels, product, sgemm);
}

template <class T>
void slide(const Kernels<T>& kernels, const Slide<T>& job) {
  const bool is_short = job.taps * job.inputs <= kLongestSum && job.inputs <= job.inputs_together;
  is_short || job.taps == 0 ? kernels.slide(job, false) : slide_in_pieces(kernels, job);
}

}  // namespace planish::cpu::conv
