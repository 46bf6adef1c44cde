// Discrete Fourier transforms, with the meaning that numpy.fft gives to each name and option.
//
// float32 and narrower floats give complex64. float64, integers and bool give complex128, on `cpu`.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "planish/array.h"

namespace planish {

// Which direction is divided by n; `ortho` divides both by its square root.
enum class Norm : uint8_t { backward, ortho, forward };

struct FftOptions {
  std::optional<int64_t> n = std::nullopt;  // crops the input, or pads it with zeros
  int64_t axis = -1;
  Norm norm = Norm::backward;
};

PLANISH_API Array fft(const Array& a, const FftOptions& = {}, const Placement& = {});
PLANISH_API Array ifft(const Array& a, const FftOptions& = {}, const Placement& = {});
PLANISH_API Array rfft(const Array& a, const FftOptions& = {}, const Placement& = {});
PLANISH_API Array irfft(const Array& a, const FftOptions& = {}, const Placement& = {});
PLANISH_API Array hfft(const Array& a, const FftOptions& = {}, const Placement& = {});
PLANISH_API Array ihfft(const Array& a, const FftOptions& = {}, const Placement& = {});

enum class FftFunction : uint8_t { fft, ifft, rfft, irfft, hfft, ihfft };

// One of those six, checked and planned once for input of one shape and dtype, for use in a loop.
// It gives the function's own results. Copies share its tables, and any thread may call it.
class PLANISH_API FftPlan {
 public:
  FftPlan(FftFunction function, const Dims& shape, DType dtype, const FftOptions& = {});

  // Runs where `a` lives. Operands that are row-major on `cpu` skip the checks and the planning.
  Array operator()(const Array& a) const;
  void operator()(const Array& a, const Array& out) const;

  const Dims& result_shape() const;
  DType result_dtype() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

struct FftnOptions {
  static constexpr int64_t kNoLength = INT64_MIN;

  // n for each axis. -1 keeps the input's length, and kNoLength leaves n out.
  std::optional<Dims> s = std::nullopt;
  // Left out: the last s.size() axes if `s` is given, else the last two for the functions named 2,
  // else all.
  std::optional<Dims> axes = std::nullopt;
  Norm norm = Norm::backward;
};

PLANISH_API Array fftn(const Array& a, const FftnOptions& = {}, const Placement& = {});
PLANISH_API Array ifftn(const Array& a, const FftnOptions& = {}, const Placement& = {});
PLANISH_API Array rfftn(const Array& a, const FftnOptions& = {}, const Placement& = {});
PLANISH_API Array irfftn(const Array& a, const FftnOptions& = {}, const Placement& = {});
PLANISH_API Array fft2(const Array& a, const FftnOptions& = {}, const Placement& = {});
PLANISH_API Array ifft2(const Array& a, const FftnOptions& = {}, const Placement& = {});
PLANISH_API Array rfft2(const Array& a, const FftnOptions& = {}, const Placement& = {});
PLANISH_API Array irfft2(const Array& a, const FftnOptions& = {}, const Placement& = {});

// As in scipy.fft, which has these and numpy.fft has not.
PLANISH_API Array hfftn(const Array& a, const FftnOptions& = {}, const Placement& = {});
PLANISH_API Array ihfftn(const Array& a, const FftnOptions& = {}, const Placement& = {});
PLANISH_API Array hfft2(const Array& a, const FftnOptions& = {}, const Placement& = {});
PLANISH_API Array ihfft2(const Array& a, const FftnOptions& = {}, const Placement& = {});

// Cosine and sine transforms of types 1 to 4, as in scipy.fft. Real data gives real results.
struct DctOptions {
  int64_t type = 2;
  std::optional<int64_t> n = std::nullopt;
  int64_t axis = -1;
  Norm norm = Norm::backward;
  std::optional<bool> orthogonalize = std::nullopt;  // left out, whether the norm is `ortho`
};

struct DctnOptions {
  int64_t type = 2;
  std::optional<Dims> s = std::nullopt;     // -1 keeps the input's length
  std::optional<Dims> axes = std::nullopt;  // left out, the last s.size(), or all
  Norm norm = Norm::backward;
  std::optional<bool> orthogonalize = std::nullopt;
};

PLANISH_API Array dct(const Array& x, const DctOptions& = {}, const Placement& = {});
PLANISH_API Array idct(const Array& x, const DctOptions& = {}, const Placement& = {});
PLANISH_API Array dst(const Array& x, const DctOptions& = {}, const Placement& = {});
PLANISH_API Array idst(const Array& x, const DctOptions& = {}, const Placement& = {});
PLANISH_API Array dctn(const Array& x, const DctnOptions& = {}, const Placement& = {});
PLANISH_API Array idctn(const Array& x, const DctnOptions& = {}, const Placement& = {});
PLANISH_API Array dstn(const Array& x, const DctnOptions& = {}, const Placement& = {});
PLANISH_API Array idstn(const Array& x, const DctnOptions& = {}, const Placement& = {});

// A complex transform of separate real and imaginary planes of float32, float16 or bfloat16, which
// gives planes of that dtype. A null `im` is zeros. The placement takes no `out`.
PLANISH_API std::pair<Array, Array> fft_split(const Array& re, const Array* im = nullptr,
                                              const FftOptions& = {}, bool inverse = false,
                                              const Placement& = {});

// Moves the zero frequency to the middle of each of `axes`, or of all axes, and back.
PLANISH_API Array fftshift(const Array& x, const std::optional<Dims>& axes = std::nullopt,
                           const Placement& = {});
PLANISH_API Array ifftshift(const Array& x, const std::optional<Dims>& axes = std::nullopt,
                            const Placement& = {});

// The first length from `target` with no prime factor above 11, or above 5 if `real`.
PLANISH_API int64_t next_fast_len(int64_t target, bool real = false);

}  // namespace planish
