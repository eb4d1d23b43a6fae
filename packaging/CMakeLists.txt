include(CMakePackageConfigHelpers)
set(package_folder lib/cmake/consistency)

install(TARGETS consistency-check EXPORT program)
install(DIRECTORY ${CONSISTENCY_RESOURCES} DESTINATION lib USE_SOURCE_PERMISSIONS
  PATTERN __pycache__ EXCLUDE)
install(PROGRAMS consistency-slurm TYPE BIN)

install(TARGETS consistency_check consistency_ops consistency_cuda consistency EXPORT library
  ARCHIVE DESTINATION lib/consistency-check)
install(FILES ../apps/library/include/consistency/check.hpp ../libconsistency/include/consistency/plugin.h
  DESTINATION include/consistency)

install(EXPORT program NAMESPACE consistency:: DESTINATION ${package_folder})
install(EXPORT library NAMESPACE consistency:: DESTINATION ${package_folder})
configure_file(cmake/consistency-config.cmake.in consistency-config.cmake @ONLY)
write_basic_package_version_file(consistency-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ConsistencyTests.cmake cmake/Dependencies.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/consistency-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/consistency-config-version.cmake
  DESTINATION ${package_folder})

install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME consistency-check)
install(FILES completion.zsh DESTINATION share/zsh/vendor-completions RENAME _consistency-check)
install(FILES completion.fish DESTINATION share/fish/vendor_completions.d RENAME consistency-check.fish)
install(DIRECTORY ../docs ../configs DESTINATION share/doc/consistency-check)
install(FILES ../README.md DESTINATION share/doc/consistency-check)
install(FILES ../LICENSE DESTINATION share/doc/consistency-check RENAME copyright)

find_program(HELP2MAN help2man)
if(HELP2MAN)
  add_custom_command(OUTPUT consistency-check.1 DEPENDS consistency-check manual.h2m
    COMMAND ${HELP2MAN} --no-info --include ${CMAKE_CURRENT_SOURCE_DIR}/manual.h2m
            --output consistency-check.1 $<TARGET_FILE:consistency-check>)
  add_custom_target(consistency_manual DEPENDS consistency-check.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/consistency-check.1 DESTINATION share/man/man1 OPTIONAL)
else()
  message(STATUS "Left out: the man page, which needs help2man")
endif()

# All that an install needs.
add_custom_target(consistency_product ALL)
add_dependencies(consistency_product consistency-check consistency_check)
if(HELP2MAN)
  add_dependencies(consistency_product consistency_manual)
endif()
