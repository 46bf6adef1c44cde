# The library, its public headers, and the package that find_package(planish) reads.
include(CMakePackageConfigHelpers)

if(SKBUILD)
  # Where `python -m planish --cmake-dir` says.
  set(library_dir planish/lib)
  set(include_dir planish/include)
else()
  include(GNUInstallDirs)
  set(library_dir ${CMAKE_INSTALL_LIBDIR})
  set(include_dir ${CMAKE_INSTALL_INCLUDEDIR})
endif()
set(package_dir ${library_dir}/cmake/planish)

# Before 1.0, a new minor version may break the interface.
set_target_properties(planish PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
write_basic_package_version_file(planish-config-version.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS planish EXPORT planish-targets DESTINATION ${library_dir} COMPONENT library
  INCLUDES DESTINATION ${include_dir})
if(SKBUILD AND CMAKE_STRIP AND NOT APPLE)
  # The wheel's extension is stripped too. Linking needs no local symbols.
  install(CODE "execute_process(COMMAND \"${CMAKE_STRIP}\" --strip-unneeded
    \"\${CMAKE_INSTALL_PREFIX}/${library_dir}/$<TARGET_FILE_NAME:planish>\" COMMAND_ERROR_IS_FATAL ANY)"
    COMPONENT library)
endif()
install(DIRECTORY csrc/include/ DESTINATION ${include_dir} COMPONENT library)
install(EXPORT planish-targets NAMESPACE planish:: DESTINATION ${package_dir} COMPONENT library)
install(FILES cmake/planish-config.cmake ${PROJECT_BINARY_DIR}/planish-config-version.cmake
  DESTINATION ${package_dir} COMPONENT library)
