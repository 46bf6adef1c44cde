# The metal driver, and a metallib for each shader if Apple's shader compiler is installed.

set(PLANISH_METAL_CPP "" CACHE PATH "A copy of Apple's metal-cpp; left empty, it is downloaded")
if(PLANISH_METAL_CPP)
  set(metal_cpp_SOURCE_DIR ${PLANISH_METAL_CPP})
else()
  include(FetchContent)
  FetchContent_Declare(metal_cpp
    URL https://developer.apple.com/metal/cpp/files/metal-cpp_26.zip
    URL_HASH SHA256=4df3c078b9aadcb516212e9cb03004cbc5ce9a3e9c068fa3144d021db585a3a4)
  FetchContent_MakeAvailable(metal_cpp)
endif()

file(GLOB metal_sources CONFIGURE_DEPENDS csrc/drivers/metal/*.cpp)
target_sources(planish PRIVATE ${metal_sources})
target_include_directories(planish SYSTEM PRIVATE ${metal_cpp_SOURCE_DIR})
set_property(SOURCE csrc/drivers/open.cpp APPEND PROPERTY COMPILE_DEFINITIONS PLANISH_HAS_METAL)
# Without CoreGraphics, a program that has no windows finds no default device.
target_link_libraries(planish PRIVATE
  "-framework Metal" "-framework Foundation" "-framework CoreGraphics")

# The Command Line Tools have no shader compiler, and in Xcode 26 it is a separate download.
set(xcrun xcrun -sdk macosx)
execute_process(COMMAND ${xcrun} metal --version
  RESULT_VARIABLE no_shader_compiler OUTPUT_QUIET ERROR_QUIET)
option(PLANISH_REQUIRE_METALLIB "Fail if Apple's shader compiler is missing" OFF)

set(shaders "")
if(NOT no_shader_compiler)
  set(shaders ${shader_paths})
  list(FILTER shaders INCLUDE REGEX "\\.metal$")
  list(TRANSFORM shaders REPLACE "\\.metal$" "")
elseif(PLANISH_REQUIRE_METALLIB)
  message(FATAL_ERROR "No shader compiler: run 'xcodebuild -downloadComponent MetalToolchain'")
else()
  message(STATUS "No shader compiler: planish will compile each shader when it is first used")
endif()

# A project that embeds this one may name no target, or one that is too old for Metal 3.1.
set(shader_target 14.0)
if(CMAKE_OSX_DEPLOYMENT_TARGET VERSION_GREATER shader_target)
  set(shader_target ${CMAKE_OSX_DEPLOYMENT_TARGET})
endif()

# A library each, as when they are compiled at run time, so that names need not be unique.
set(metallibs "")
foreach(shader IN LISTS shaders)
  string(REPLACE "/" "." name ${shader})
  set(stem ${PROJECT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${stem}.metallib
    COMMAND ${xcrun} metal -std=metal3.1 -fno-fast-math
      -mmacosx-version-min=${shader_target}
      -I ${shader_root} -c ${shader_root}/${shader}.metal -o ${stem}.air
    COMMAND ${xcrun} metallib ${stem}.air -o ${stem}.metallib
    DEPENDS ${shader_files}
    VERBATIM)
  list(APPEND metallibs ${stem}.metallib)
endforeach()
planish_embed(embedded_metallibs "${shaders}" ${metallibs})
