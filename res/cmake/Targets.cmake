# How the project's own targets are compiled.

function(shaper_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wconversion -Wsign-conversion -Wno-missing-field-initializers
    # GCC 12 takes moving an empty InlinedVector for a read of uninitialised memory.
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>"
    # It also takes one InlinedVector's destructor for that of a larger one with the same code.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds>
    $<$<BOOL:${SHAPER_WARNINGS_AS_ERRORS}>:-Werror>
    # Value propagation must round each step as the runtime does.
    -ffp-contract=off)
endfunction()

# Compiles the sources of each folder as one unit, so that the headers and templates that they share
# are compiled once. Names that are local to a file must therefore differ within its folder.
function(shaper_unit_per_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SHAPER_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} unit)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()

# Compiles a target that works on the graph. None of the project's own headers is precompiled, since
# a change to it would then rebuild everything.
function(shaper_uses_graph target)
  shaper_compile_options(${target})
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:shaper_headers>)
  if(target STREQUAL "shaper_ir")
    target_precompile_headers(${target} PRIVATE
      <algorithm> <array> <functional> <map> <memory> <memory_resource> <optional> <ranges> <set>
      <span> <string> <unordered_map> <unordered_set> <variant> <vector>
      <absl/container/inlined_vector.h> <fmt/format.h> <fmt/ranges.h> <formats_generated.h>)
  else()
    target_precompile_headers(${target} REUSE_FROM shaper_ir)
  endif()
endfunction()

# Makes the library `shaper_<name>` of all sources in the current folder, which may use only the
# libraries named after it.
function(shaper_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/compiler/(cli|python)/[^/]*$")
  add_library(shaper_${name} STATIC ${sources})
  # They link into a shared object. Hidden symbols keep calls as direct as they are in a program.
  set_target_properties(shaper_${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  shaper_uses_graph(shaper_${name})
  shaper_unit_per_folder(shaper_${name})
  target_link_libraries(shaper_${name} PRIVATE ${ARGN})
endfunction()
