// Chooses the chain of loops for each pair of dtypes.
#include "cpu/elements/cast.h"

#include <atomic>
#include <memory>

#include "cpu/isa.h"

namespace planish::cpu {
namespace {

bool is_float(DType dtype) { return kind_of(dtype) == DTypeKind::floating; }

// Where a cast with no step of its own stops on the way.
DType middle_of(DType source, DType destination) {
  if (destination == DType::complex128 && bits_of(source) < 32) return DType::float32;
  for (const DType dtype : {source, destination}) {
    if (dtype == DType::complex128) return DType::float64;
    if (dtype == DType::complex64) return DType::float32;
  }
  if (kind_of(source) == DTypeKind::boolean) return DType::uint8;
  return is_float(source) || is_float(destination) ? DType::float32 : DType::int32;
}

bool are_integers_of_one_width(DType a, DType b) {
  const auto is_integer = [](DType dtype) {
    return kind_of(dtype) == DTypeKind::signed_integer ||
           kind_of(dtype) == DTypeKind::unsigned_integer;
  };
  return is_integer(a) && is_integer(b) && bits_of(a) == bits_of(b);
}

}  // namespace

// Working one out would be a tenth of a small call, so all are worked out at the first.
const CastChain& CastChain::between(DType source, DType destination, bool saturate,
                                    bool swaps_bytes) {
  constexpr size_t kCount = size_t{kDTypeCount} * kDTypeCount * 4;
  static constinit std::atomic<const CastChain*> shared = nullptr;
  const CastChain* chains = shared.load(std::memory_order_acquire);
  if (chains == nullptr) [[unlikely]] {
    auto made = std::make_unique<CastChain[]>(kCount);
    for (size_t index = 0; index < kCount; ++index) {
      made[index] = CastChain(static_cast<DType>(index / 4 / kDTypeCount),
                              static_cast<DType>(index / 4 % kDTypeCount), (index & 1) != 0,
                              (index & 2) != 0);
    }
    // No lock, which a fork could leave held.
    if (shared.compare_exchange_strong(chains, made.get())) chains = made.release();
  }
  const size_t pair = static_cast<size_t>(source) * kDTypeCount + static_cast<size_t>(destination);
  return chains[pair * 4 + (saturate ? 1 : 0) + (swaps_bytes ? 2 : 0)];
}

CastChain::CastChain(DType source, DType destination, bool saturate, bool swaps_bytes) {
  const auto& table = kernels<CastKernels>();
  if (swaps_bytes) add(table.swap_bytes[source]);
  if (source == destination && saturate) add(table.direct[source][source]);
  if (source != DType::float8_e8m0fnu && destination != DType::float8_e8m0fnu)
    add_cast(table, source, destination, saturate);
}

void CastChain::add_cast(const CastKernels& table, DType source, DType destination, bool saturate) {
  if (source == destination || are_integers_of_one_width(source, destination)) return;
  const CastLoop unsaturated = saturate ? nullptr : table.from_float32_unsaturated[destination];
  if (unsaturated != nullptr && source == DType::float32) return add(unsaturated);
  if (unsaturated == nullptr && table.direct[source][destination] != nullptr)
    return add(table.direct[source][destination]);

  // An integer that float32 rounds overflows every narrower float but bfloat16.
  const DType middle = middle_of(source, destination);
  const bool rounds_twice = table.to_odd_float32[source] != nullptr && is_float(destination) &&
                            (source == DType::float64 || destination == DType::bfloat16);
  if (rounds_twice) {
    add(table.to_odd_float32[source]);
  } else {
    add_cast(table, source, middle, saturate);
  }
  add_cast(table, middle, destination, saturate);
}

}  // namespace planish::cpu
