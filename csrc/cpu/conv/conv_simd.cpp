#include "cpu/conv/simd/activate.h"
#include "cpu/conv/simd/combine.h"
#include "cpu/conv/simd/dot.h"
#include "cpu/conv/simd/levels.h"
#include "cpu/conv/simd/moves.h"
#include "cpu/conv/simd/product.h"
#include "cpu/conv/simd/slide.h"
#include "cpu/conv/simd/spectra.h"
#include "cpu/conv/simd/transforms.h"

namespace planish::cpu {
namespace PLANISH_ISA::conv {
namespace {

template <class T, int Kind>
constexpr TileKernels<T> kFftTile = {fft_to_planes<T, kTileLengths[Kind]>,
                                     fft_from_planes<T, kTileLengths[Kind]>};

template <class T>
constexpr Kernels<T> kKernels = {
    .registers = {kLanes<T>, kRows, kVectors},
    .load = load_block<T>,
    .store = store_block<T>,
    .activate = activate_block<T>,
    .combine = combine_block<T>,
    .multiply = multiply<T>,
    .slide = slide<T>,
    .depthwise = depthwise<T>,
    .dot = dot<T>,
    .tiles = {{toom_cook_to_planes<T>, toom_cook_from_planes<T>},
              kFftTile<T, 1>,
              kFftTile<T, 2>,
              kFftTile<T, 3>},
    .add_correlation = add_correlation<T>,
    .all_finite = all_finite<T>,
    .find_levels = find_levels<T>,
};

}  // namespace
}  // namespace PLANISH_ISA::conv

template <>
const conv::Kernels<float>& kernels_for<conv::Kernels<float>, Isa::PLANISH_ISA>() {
  return PLANISH_ISA::conv::kKernels<float>;
}

template <>
const conv::Kernels<double>& kernels_for<conv::Kernels<double>, Isa::PLANISH_ISA>() {
  return PLANISH_ISA::conv::kKernels<double>;
}

}  // namespace planish::cpu
