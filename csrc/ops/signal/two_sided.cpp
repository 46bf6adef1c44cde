#include "ops/signal/two_sided.h"

#include "cpu/signal/signal.h"
#include "ops/signal/lines.h"
#include "planish/math.h"

namespace planish::signal {
namespace {

// Views of a complex array.
struct Parts {
  explicit Parts(const Array& values)
      : re(in_parts(values, 0).select(-1, 0)), im(in_parts(values, 0).select(-1, 1)) {}

  Array re;
  Array im;
};

void add(const Array& x, const Array& y, const Array& out) {
  math::add(x, y, {.out = &out, .device = out.device(), .out_is_fresh = true});
}

void subtract(const Array& x, const Array& y, const Array& out) {
  math::subtract(x, y, {.out = &out, .device = out.device(), .out_is_fresh = true});
}

Array one_side_of(const Array& spectra) {
  Dims shape = spectra.shape();
  shape[1] = shape[1] / 2 + 1;
  return Array::empty(shape, spectra.dtype(), spectra.device());
}

// Bins -1, -2 and so on.
Array negative_bins(const Array& spectra, int64_t count) {
  return spectra.slice(1, std::nullopt, std::nullopt, -1).slice(1, 0, count);
}

// A GPU does these two by element-wise operations.

void join_sides(const Array& first, const Array& second, const Array& spectra) {
  const int64_t bins = first.shape()[1];
  const Parts a(first);
  const Parts b(second);
  const Parts positive(spectra.slice(1, 0, bins));
  subtract(a.re, b.im, positive.re);
  add(a.im, b.re, positive.im);

  const int64_t rest = spectra.shape()[1] - bins;
  const Parts inner_a(first.slice(1, 1, rest + 1));
  const Parts inner_b(second.slice(1, 1, rest + 1));
  const Parts negative(negative_bins(spectra, rest));
  add(inner_a.re, inner_b.im, negative.re);
  subtract(inner_b.re, inner_a.im, negative.im);
}

void separate_sides(const Array& first, const Array& second, const Array& spectra) {
  const auto separate = [&](int64_t begin, int64_t end, const Array& mirrored) {
    const Parts positive(spectra.slice(1, begin, end));
    const Parts negative(mirrored);
    const Parts a(first.slice(1, begin, end));
    const Parts b(second.slice(1, begin, end));
    add(positive.re, negative.re, a.re);
    subtract(positive.im, negative.im, a.im);
    add(positive.im, negative.im, b.re);
    subtract(negative.re, positive.re, b.im);
  };
  const int64_t bins = first.shape()[1];
  separate(0, 1, spectra.slice(1, 0, 1));
  separate(1, bins, negative_bins(spectra, bins - 1));
}

}  // namespace

void analyse_complex(const Array& samples, const Array& spectra, const RealTransform& analyse) {
  const Array first = one_side_of(spectra);
  const Array second = one_side_of(spectra);
  const Parts parts(samples);
  analyse(parts.re, first);
  analyse(parts.im, second);
  (spectra.device() == Device::cpu ? cpu::signal::join_sides : join_sides)(first, second, spectra);
}

void synthesise_complex(const Array& spectra, const Array& samples,
                        const RealTransform& synthesise) {
  const Array first = one_side_of(spectra);
  const Array second = one_side_of(spectra);
  (spectra.device() == Device::cpu ? cpu::signal::separate_sides : separate_sides)(first, second,
                                                                                   spectra);
  const Parts parts(samples);
  synthesise(first, parts.re);
  synthesise(second, parts.im);
}

}  // namespace planish::signal
