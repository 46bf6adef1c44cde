# Compiles each *_simd.cpp once for each instruction set. csrc/cpu/isa.cpp chooses at run time.

set(PLANISH_ONLY_ISA "" CACHE STRING "Build only baseline, avx2 or avx512, which is quicker")

function(planish_add_instruction_set name)
  if(PLANISH_ONLY_ISA AND NOT name STREQUAL PLANISH_ONLY_ISA)
    return()
  endif()
  add_library(planish_${name} OBJECT ${simd_sources})
  target_link_libraries(planish_${name} PRIVATE planish_internal)
  target_compile_definitions(planish_${name} PRIVATE PLANISH_ISA=${name})
  target_compile_options(planish_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_sources(planish PRIVATE $<TARGET_OBJECTS:planish_${name}>)
endfunction()

if(NOT simd_sources)
  return()
endif()

if(CMAKE_OSX_ARCHITECTURES)
  set(processor ${CMAKE_OSX_ARCHITECTURES})
else()
  set(processor ${CMAKE_SYSTEM_PROCESSOR})
endif()

if(processor MATCHES "^(arm64|aarch64)$")
  set(PLANISH_ONLY_ISA neon)
  # GCC schedules loads so early on Arm that kernels which use all 32 registers spill.
  planish_add_instruction_set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  # Clang's scheduler does the same to the FFT's butterflies: five times the spills, at radix 16.
  set_source_files_properties(csrc/cpu/fft/passes_simd.cpp csrc/cpu/fft/short_simd.cpp PROPERTIES
    COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:Clang,AppleClang>:-mllvm;-enable-misched=false>")
elseif(processor MATCHES "^(x86_64|AMD64)$")
  # Lowest first: of an inline function that several builds emit, the linker keeps the first.
  set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2)
  # These leave a lone chain of sums unfused, so its bits would depend on how work is cut up.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    list(APPEND avx2_flags --param=avoid-fma-max-bits=0)
  endif()
  planish_add_instruction_set(baseline)
  planish_add_instruction_set(avx2 ${avx2_flags})
  planish_add_instruction_set(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
else()
  message(FATAL_ERROR "planish builds for one of x86-64 and arm64, not for ${processor}")
endif()

if(PLANISH_ONLY_ISA)
  if(NOT TARGET planish_${PLANISH_ONLY_ISA})
    message(FATAL_ERROR "PLANISH_ONLY_ISA must be baseline, avx2 or avx512: ${PLANISH_ONLY_ISA}")
  endif()
  target_compile_definitions(planish_internal INTERFACE PLANISH_ONLY_ISA=${PLANISH_ONLY_ISA})
endif()
