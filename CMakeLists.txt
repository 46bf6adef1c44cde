cmake_minimum_required(VERSION 3.24)

# The oldest macOS with Metal 3.1.
set(CMAKE_OSX_DEPLOYMENT_TARGET 14.0 CACHE STRING "The oldest macOS to run on")
project(planish VERSION 0.1.0 LANGUAGES CXX)

option(PLANISH_PYTHON "Build the Python extension" OFF)
option(PLANISH_TESTS "Build the C++ tests and benchmarks" OFF)
option(PLANISH_INSTALL "Install the C++ library, its headers and its package" ${PROJECT_IS_TOP_LEVEL})

if(BUILD_SHARED_LIBS AND (PLANISH_PYTHON OR PLANISH_TESTS))
  message(FATAL_ERROR "The extension and the tests need the static library: unset BUILD_SHARED_LIBS")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

find_package(Threads REQUIRED)

# What all code inside the project is compiled with.
add_library(planish_internal INTERFACE)
target_include_directories(planish_internal INTERFACE csrc/include csrc metal)
if(NOT PROJECT_IS_TOP_LEVEL)
  # A parent with no build type would get kernels that crawl, and one with fast math wrong ones.
  target_compile_options(planish_internal INTERFACE $<$<CONFIG:>:-O3> -fno-fast-math)
endif()
target_compile_options(planish_internal INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -fno-math-errno)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  csrc/core/*.cpp csrc/graph/*.cpp csrc/ops/*.cpp csrc/cpu/*.cpp csrc/gpu/*.cpp)
set(simd_sources ${sources})
list(FILTER simd_sources INCLUDE REGEX "_simd\\.cpp$")
list(FILTER sources EXCLUDE REGEX "_simd\\.cpp$")

add_library(planish ${sources})
add_library(planish::planish ALIAS planish)
target_compile_features(planish PUBLIC cxx_std_20)
target_include_directories(planish PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include>)
target_link_libraries(planish PRIVATE $<BUILD_INTERFACE:planish_internal> Threads::Threads)
set_source_files_properties(csrc/core/version.cpp PROPERTIES
  COMPILE_DEFINITIONS PLANISH_VERSION="${PROJECT_VERSION}")

# These check arguments and make plans. GCC's -O3 swells them, and the wheel holds them twice.
set(planning_sources ${sources})
list(FILTER planning_sources INCLUDE REGEX "/csrc/(graph|ops|gpu)/")
# Calls of a microsecond would feel it in these.
list(FILTER planning_sources EXCLUDE REGEX "/csrc/(ops/(fft|call|operation)|graph/(run|stream))")
set_property(SOURCE ${planning_sources} APPEND PROPERTY COMPILE_OPTIONS
  "$<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-O2;-ftree-vectorize>")

include(cmake/drivers.cmake)
include(cmake/instruction_sets.cmake)
include(cmake/exports.cmake)

if(PLANISH_INSTALL)
  include(cmake/install.cmake)
endif()
if(PLANISH_PYTHON)
  include(cmake/python.cmake)
endif()
if(PLANISH_TESTS)
  include(cmake/tests.cmake)
endif()
