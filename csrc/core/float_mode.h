// Other libraries leave threads flushing subnormals to zero, rounding some other way, or trapping
// on a NaN. Workers never have such a mode, so a caller must leave its own while it computes.
#pragma once

#include <cstdint>

namespace planish {

// Gives this thread IEEE's default arithmetic for a scope. Only reads registers if it has that.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : saved_(read()) {
    if (differs()) write((saved_ & ~kModeBits) | kDefault);
  }
  ~DefaultFloatMode() {
    if (differs()) write(saved_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  bool differs() const { return (saved_ & kModeBits) != kDefault; }

#ifdef __x86_64__
  // MXCSR, and above it the control word of the x87, which computes the long doubles of our tables.
  // Both have a rounding and trap masks. One adds flushing, and the other a precision.
  static constexpr uint64_t kModeBits = 0x0f3f'0000'ffc0;
  static constexpr uint64_t kDefault = 0x033f'0000'1f80;
  static uint64_t read() {
    uint16_t x87 = 0;
    uint32_t sse = 0;
    asm volatile("fnstcw %0\n\tstmxcsr %1" : "=m"(x87), "=m"(sse));
    return uint64_t{x87} << 32 | sse;
  }
  // An x87 flag that is left raised would trap as soon as it is unmasked.
  static void write(uint64_t mode) {
    const auto x87 = static_cast<uint16_t>(mode >> 32);
    const auto sse = static_cast<uint32_t>(mode);
    asm volatile("fnclex\n\tfldcw %0\n\tldmxcsr %1" : : "m"(x87), "m"(sse) : "memory");
  }
#else
  // FPCR: the other half format, default NaN, flushing, rounding, traps and alternate handling.
  static constexpr uint64_t kModeBits = 0x07c8'9f03;
  static constexpr uint64_t kDefault = 0;
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif

  uint64_t saved_;
};

}  // namespace planish
