# circle_shaper_add_model(<name> INPUT <file> OUTPUT <file> [OPTIONS <flag>...])
#
# Adds the target <name>, part of `all`, which compiles a model when it, the options, a --config
# file among them, or the compiler changes. A relative INPUT or --config file is in the current
# source folder, and a relative OUTPUT in the current binary folder. A C++ source file's header is
# an output too.
function(circle_shaper_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "INPUT;OUTPUT" "OPTIONS")
  if(NOT arg_INPUT OR NOT arg_OUTPUT OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: circle_shaper_add_model(<name> INPUT <file> OUTPUT <file> [OPTIONS <flag>...])")
  endif()
  get_filename_component(input "${arg_INPUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_SOURCE_DIR}")
  get_filename_component(output "${arg_OUTPUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  get_filename_component(folder "${output}" DIRECTORY)

  set(header "")
  string(TOLOWER "${output}" lower_case)
  if(lower_case MATCHES "\\.(cc|cpp|cxx|c\\+\\+)$")
    string(REGEX REPLACE "\\.[^.]*$" ".h" header "${output}")
  endif()

  set(options "")
  set(config "")
  if("${arg_OPTIONS}" MATCHES "(^|;)--config[;=]([^;]*)")
    get_filename_component(config "${CMAKE_MATCH_2}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_SOURCE_DIR}")
    string(REGEX REPLACE "(^|;)--config[;=][^;]*" "" arg_OPTIONS "${arg_OPTIONS}")
    set(options --config "${config}")
  endif()

  add_custom_command(
    OUTPUT "${output}" ${header}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND CircleShaper::circle-shaper ${options} ${arg_OPTIONS} -- "${input}" "${output}"
    DEPENDS "${input}" ${config} $<TARGET_FILE:CircleShaper::circle-shaper>
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS "${output}" ${header})
endfunction()
