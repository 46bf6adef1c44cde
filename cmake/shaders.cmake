# Embeds the shaders' source and the stand-in metal_stdlib, for the drivers to compile at run time.

# Defines `planish::msl::<table>()`, which lists the files that follow under the matching `paths`.
function(planish_embed table paths)
  set(output ${PROJECT_BINARY_DIR}/${table}.cpp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/shaders_embed.cmake)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DTABLE=${table} -DOUTPUT=${output} "-DPATHS=${paths}" "-DFILES=${ARGN}"
      -P ${script}
    DEPENDS ${ARGN} ${script}
    VERBATIM)
  target_sources(planish PRIVATE ${output})
endfunction()

set(shader_root ${PROJECT_SOURCE_DIR}/metal)
file(GLOB_RECURSE shader_paths CONFIGURE_DEPENDS RELATIVE ${shader_root} metal/*.metal metal/*.h)
list(TRANSFORM shader_paths PREPEND ${shader_root}/ OUTPUT_VARIABLE shader_files)

file(GLOB stand_in_paths CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/csrc
  csrc/drivers/msl/stdlib/* csrc/drivers/msl/geometry.h csrc/drivers/msl/sim_abi.h)
list(TRANSFORM stand_in_paths PREPEND ${PROJECT_SOURCE_DIR}/csrc/ OUTPUT_VARIABLE stand_in_files)

planish_embed(embedded_sources "${shader_paths};${stand_in_paths}" ${shader_files} ${stand_in_files})
