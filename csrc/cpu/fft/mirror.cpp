// The spectrum of real data is Hermitian: y[k] = conj(y[-k]), with k negated on every transformed
// axis.
#include "core/parallel.h"
#include "cpu/fft/fft.h"
#include "cpu/fft/kernels.h"
#include "cpu/isa.h"

namespace planish::cpu::fft {
namespace {

constexpr double kByteNanoseconds = 0.04;

// Where a line of the spectrum starts, and where its image does.
std::pair<int64_t, int64_t> offsets_of(const Array& spectrum, int64_t line, int real_axis,
                                       std::bitset<kMaxRank> transformed) {
  int64_t offset = 0;
  int64_t image = 0;
  for (int axis = spectrum.rank() - 1; axis >= 0; --axis) {
    if (axis == real_axis) continue;
    const int64_t length = spectrum.shape()[axis];
    const int64_t index = line % length;
    line /= length;
    offset += index * spectrum.strides()[axis];
    image += (transformed[axis] && index > 0 ? length - index : index) * spectrum.strides()[axis];
  }
  return {offset, image};
}

template <class T>
void mirror_in(const Array& spectrum, int real_axis, std::bitset<kMaxRank> transformed) {
  const auto reflect = kernels<RealKernels<T>>().reflect;
  auto* bins = spectrum.data<Complex<T>>();
  const int64_t length = spectrum.shape()[real_axis];
  const int64_t missing = (length - 1) / 2;  // in each line
  const auto fill = [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t first = begin % missing;
      const int64_t count = std::min(missing - first, end - begin);
      const auto [offset, image] = offsets_of(spectrum, begin / missing, real_axis, transformed);
      reflect(bins + offset + 1 + first, bins + image + length - first - count, count);
      begin += count;
    }
  };
  parallel_for(spectrum.size() / length * missing, kByteNanoseconds * sizeof(Complex<T>), fill);
}

}  // namespace

void mirror(const Array& spectrum, int real_axis, std::bitset<kMaxRank> transformed) {
  if (spectrum.dtype() == DType::complex128) {
    mirror_in<double>(spectrum, real_axis, transformed);
  } else {
    mirror_in<float>(spectrum, real_axis, transformed);
  }
}

}  // namespace planish::cpu::fft
