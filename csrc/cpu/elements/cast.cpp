#include "cpu/elements/cast.h"

#include <atomic>
#include <memory>

#include "cpu/isa.h"

namespace planish::cpu {
namespace {

DType real_part_of(DType dtype) {
  if (dtype == DType::complex128) return DType::float64;
  return dtype == DType::complex64 ? DType::float32 : dtype;
}

bool is_float(DType dtype) { return kind_of(dtype) == DTypeKind::floating; }

bool fits_float32(DType dtype) { return dtype == DType::float32 || bits_of(dtype) < 32; }

}  // namespace

// Working a route out would be a tenth of a small call, so all are worked out at the first.
const Route& Route::between(DType source, DType destination, bool saturate, bool swaps_bytes) {
  constexpr size_t kCount = size_t{kDTypeCount} * kDTypeCount * 4;
  static constinit std::atomic<const Route*> shared = nullptr;
  const Route* routes = shared.load(std::memory_order_acquire);
  if (routes == nullptr) [[unlikely]] {
    auto made = std::make_unique<Route[]>(kCount);
    for (size_t index = 0; index < kCount; ++index) {
      made[index] =
          Route(static_cast<DType>(index / 4 / kDTypeCount),
                static_cast<DType>(index / 4 % kDTypeCount), (index & 1) != 0, (index & 2) != 0);
    }
    // No lock, which a fork could leave held.
    if (shared.compare_exchange_strong(routes, made.get())) routes = made.release();
  }
  const size_t pair = static_cast<size_t>(source) * kDTypeCount + static_cast<size_t>(destination);
  return routes[pair * 4 + (saturate ? 1 : 0) + (swaps_bytes ? 2 : 0)];
}

Route::Route(DType source, DType destination, bool saturate, bool swaps_bytes) {
  const auto& table = kernels<CastKernels>();
  if (swaps_bytes) add(table.swap_bytes[source]);
  if (source == destination) {
    if (saturate && source == DType::float8_e5m2) add(table.saturate_e5m2);
  } else if (kind_of(destination) == DTypeKind::boolean) {
    add(table.to_bool[source]);
  } else if (kind_of(source) == DTypeKind::complex && kind_of(destination) == DTypeKind::complex) {
    add(table.to_other_complex[source]);
  } else if (kind_of(source) == DTypeKind::boolean &&
             table.shortcut(source, destination) == nullptr) {
    add(table.to_bool[source]);  // numpy takes any byte but 0 as true
    add_between_reals(table, DType::uint8, real_part_of(destination), saturate);
    add(table.from_real[destination]);
  } else {
    add(table.to_real[source]);
    add_between_reals(table, real_part_of(source), real_part_of(destination), saturate);
    add(table.from_real[destination]);
  }
}

void Route::add_between_reals(const CastKernels& table, DType source, DType destination,
                              bool saturate) {
  if (source == destination) return;
  const Step unsaturated = saturate ? nullptr : table.from_float32_unsaturated[destination];
  const Step shortcut = table.shortcut(source, destination);
  if (shortcut != nullptr && unsaturated == nullptr) return add(shortcut);

  if (!is_float(source) && !is_float(destination)) {
    if (bits_of(source) == bits_of(destination)) return;
    const bool extends_with_zeros = source == DType::uint32 && bits_of(destination) == 64;
    add(table.to_int32[source]);
    add(extends_with_zeros ? table.uint32_to_64_bits : table.from_int32[destination]);
    return;
  }

  if (source == DType::float64 && !is_float(destination))
    return add(table.from_float64[destination]);
  if (destination == DType::float64 && !fits_float32(source)) return add(table.to_float64[source]);

  // An integer that float32 rounds overflows every narrower float but bfloat16.
  const bool rounds_twice = !fits_float32(source) && destination != DType::float32 &&
                            (source == DType::float64 || destination == DType::bfloat16);
  add(rounds_twice ? table.to_odd_float32[source] : table.to_float32[source]);
  add(unsaturated != nullptr ? unsaturated : table.from_float32[destination]);
}

}  // namespace planish::cpu
