// Lets a header under common/ compile both as Metal and as host C++.
//
// Such a header is C++14 without the standard library. It passes by value, or marks a pointer or
// reference with one of the address-space macros here. Wherever a shader is compiled, by any
// driver, __METAL_VERSION__ is defined.
#pragma once

#ifdef __METAL_VERSION__

#include <metal_stdlib>

#define PLANISH_THREAD thread
#define PLANISH_CONSTANT constant

#else

#include <cstdint>

#define PLANISH_THREAD
#define PLANISH_CONSTANT

#endif

// Forced, so that vectors stay in registers, and so that code built for one instruction set is
// never shared with another by the linker.
#ifdef __CUDACC_RTC__
#define PLANISH_INLINE __forceinline__
#else
#define PLANISH_INLINE inline __attribute__((always_inline))
#endif

// For a large function with many callers. A GPU needs it inlined to fold its function constants;
// sim folds none, and would only take longer to compile.
#ifdef PLANISH_MSL_SIM
#define PLANISH_INLINE_ON_GPU inline __attribute__((noinline))
#else
#define PLANISH_INLINE_ON_GPU PLANISH_INLINE
#endif

// An `if` on function constants and template arguments alone. NVRTC is told to drop the other
// branch unread, which saves most of its time on a shader with many variants.
#ifdef __CUDACC_RTC__
#define PLANISH_CONSTANT_IF if constexpr
#else
#define PLANISH_CONSTANT_IF if
#endif

// Goes before a loop whose trip count is known when the kernel is specialised. `full` forbids a
// shader's compiler to unroll it in part before then.
#if defined(__METAL__)
#define PLANISH_UNROLL _Pragma("clang loop unroll(full)")
#elif defined(__clang__) || defined(__CUDACC_RTC__)
#define PLANISH_UNROLL _Pragma("unroll")
#else
#define PLANISH_UNROLL _Pragma("GCC unroll 64")
#endif
