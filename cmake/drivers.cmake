# Adds the GPU drivers that this platform can have.
file(GLOB driver_sources CONFIGURE_DEPENDS
  csrc/drivers/*.cpp csrc/drivers/host/*.cpp csrc/drivers/msl/*.cpp csrc/drivers/sim/*.cpp)

include(cmake/shaders.cmake)

if(APPLE)
  include(cmake/metal.cmake)
else()
  file(GLOB cuda_sources CONFIGURE_DEPENDS csrc/drivers/cuda/*.cpp)
  list(APPEND driver_sources ${cuda_sources})
  set_property(SOURCE csrc/drivers/open.cpp APPEND PROPERTY COMPILE_DEFINITIONS PLANISH_HAS_CUDA)
endif()

target_sources(planish PRIVATE ${driver_sources})
target_link_libraries(planish PRIVATE ${CMAKE_DL_LIBS})

# Text handling that runs once for each kernel: small and quick to build matters more than fast.
set(cold_sources ${driver_sources})
list(FILTER cold_sources INCLUDE REGEX "/(host|msl)/|module|nvrtc|report|dispatch")
set_property(SOURCE ${cold_sources} APPEND PROPERTY COMPILE_OPTIONS -O1)

if(PLANISH_TESTS AND NOT APPLE)
  add_executable(planish_shader tests/metal/shader_tool.cpp)
  target_link_libraries(planish_shader PRIVATE planish planish_internal)
  add_executable(planish_sample_plans tests/metal/sample_plans.cpp)
  target_link_libraries(planish_sample_plans PRIVATE planish planish_internal)
  find_package(Python 3.11 COMPONENTS Interpreter)
  target_compile_definitions(planish_shader PRIVATE PLANISH_PACKAGES="${Python_SITEARCH}")
endif()
