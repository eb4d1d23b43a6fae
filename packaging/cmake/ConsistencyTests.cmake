# consistency_add_tests(SPECS <file or folder>... [PREFIX <text>] [ARGS <argument>...]
#                       [PROPERTIES <name> <value>...] [SKIP_UNTESTED])
#
# Registers each spec with CTest, named by its path without ".json". A spec that could not be tested
# fails, unless SKIP_UNTESTED is given.
function(consistency_add_tests)
  cmake_parse_arguments(PARSE_ARGV 0 given SKIP_UNTESTED PREFIX "SPECS;ARGS;PROPERTIES")
  if(given_UNPARSED_ARGUMENTS OR NOT given_SPECS)
    message(FATAL_ERROR "consistency_add_tests takes SPECS, PREFIX, ARGS, PROPERTIES and SKIP_UNTESTED")
  endif()
  if(given_SKIP_UNTESTED)
    list(APPEND given_PROPERTIES SKIP_RETURN_CODE 3)
  endif()

  foreach(spec IN LISTS given_SPECS)
    cmake_path(ABSOLUTE_PATH spec NORMALIZE)
    set(files "${spec}")
    if(IS_DIRECTORY "${spec}")
      file(GLOB_RECURSE files FOLLOW_SYMLINKS RELATIVE "${spec}" CONFIGURE_DEPENDS
        "${spec}/*.[jJ][sS][oO][nN]")
      list(FILTER files EXCLUDE REGEX "(^|/)\\.") # Hidden, as for the program.
    endif()
    if(NOT files OR NOT EXISTS "${spec}")
      message(FATAL_ERROR "consistency_add_tests: there is no spec at ${spec}")
    endif()

    foreach(file IN LISTS files)
      cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${spec}" NORMALIZE)
      cmake_path(RELATIVE_PATH file OUTPUT_VARIABLE name)
      cmake_path(REMOVE_EXTENSION name LAST_ONLY)
      add_test(NAME "${given_PREFIX}${name}" COMMAND consistency::consistency-check "${file}" ${given_ARGS})
      set_tests_properties("${given_PREFIX}${name}" PROPERTIES LABELS consistency ${given_PROPERTIES})
    endforeach()
  endforeach()
endfunction()
