// The functions that -fsanitize=thread and -fsanitize=integer-divide-by-zero make the compiler
// call. Supplying them ourselves shows the checker each load and store, and leaves pointers plain.
#pragma once

#include "drivers/msl/stdlib/target_sim.h"

#define MSL_HOOK extern "C" __attribute__((no_sanitize("thread"), noinline, used))

// The module's own variables are set before it has a runtime.
// clang-format off
#define MSL_REPORT(address, bytes, alignment, writes) \
  if (msl::runtime.access != nullptr) msl::runtime.access(address, bytes, alignment, writes);

#define MSL_SIZED_HOOKS(bytes)                                                              \
  MSL_HOOK void __tsan_read##bytes(void* at) { MSL_REPORT(at, bytes, bytes, false) }        \
  MSL_HOOK void __tsan_write##bytes(void* at) { MSL_REPORT(at, bytes, bytes, true) }        \
  MSL_HOOK void __tsan_unaligned_read##bytes(void* at) { MSL_REPORT(at, bytes, 1, false) }  \
  MSL_HOOK void __tsan_unaligned_write##bytes(void* at) { MSL_REPORT(at, bytes, 1, true) }
MSL_SIZED_HOOKS(1)
MSL_SIZED_HOOKS(2)
MSL_SIZED_HOOKS(4)
MSL_SIZED_HOOKS(8)
MSL_SIZED_HOOKS(16)

// GCC's.
MSL_HOOK void __tsan_read_range(void* at, long bytes) { MSL_REPORT(at, bytes, 1, false) }
MSL_HOOK void __tsan_write_range(void* at, long bytes) { MSL_REPORT(at, bytes, 1, true) }  // clang-format on

// Clang's. The loops are volatile, or the compiler would turn them into calls of these again.
MSL_HOOK void* __tsan_memmove(void* to, const void* from, size_t bytes) {
  MSL_REPORT(from, bytes, 1, false)
  MSL_REPORT(to, bytes, 1, true)
  for (size_t i = 0; i < bytes; ++i) {
    const size_t at = to < from ? i : bytes - 1 - i;
    ((volatile char*)to)[at] = ((const char*)from)[at];
  }
  return to;
}
MSL_HOOK void* __tsan_memcpy(void* to, const void* from, size_t bytes) {
  MSL_REPORT(from, bytes, 1, false)
  MSL_REPORT(to, bytes, 1, true)
  for (size_t i = 0; i < bytes; ++i) ((volatile char*)to)[i] = ((const char*)from)[i];
  return to;
}
MSL_HOOK void* __tsan_memset(void* to, int value, size_t bytes) {
  MSL_REPORT(to, bytes, 1, true)
  for (size_t i = 0; i < bytes; ++i) ((volatile char*)to)[i] = value;
  return to;
}

MSL_HOOK void __tsan_init() {}

MSL_HOOK void __ubsan_handle_divrem_overflow(void*, void*, void*) {
  if (msl::runtime.access != nullptr) msl::runtime.divided_by_zero();
}
