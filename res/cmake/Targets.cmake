# How the project's own targets are compiled.

function(shaper_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wconversion -Wsign-conversion -Wno-missing-field-initializers
    # GCC 12 takes moving an empty InlinedVector for a read of uninitialised memory.
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>"
    $<$<BOOL:${SHAPER_WARNINGS_AS_ERRORS}>:-Werror>
    # Value propagation must round each step as the runtime does.
    -ffp-contract=off)
endfunction()

# Compiles a target that works on the graph, whose headers are slow enough to precompile.
function(shaper_uses_graph target)
  shaper_compile_options(${target})
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:shaper_headers>)
  if(target STREQUAL "shaper_ir")
    target_precompile_headers(${target} PRIVATE
      <algorithm> <array> <functional> <map> <memory> <memory_resource> <optional> <ranges> <set>
      <span> <string> <unordered_map> <unordered_set> <variant> <vector>
      <absl/container/inlined_vector.h> <fmt/format.h> <formats_generated.h> <ir/module.h>)
  else()
    target_precompile_headers(${target} REUSE_FROM shaper_ir)
  endif()
endfunction()

# Makes the library `shaper_<name>` of all sources in the current folder, which may use only the
# libraries named after it.
function(shaper_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/compiler/cli/[^/]*$")
  add_library(shaper_${name} STATIC ${sources})
  shaper_uses_graph(shaper_${name})
  target_link_libraries(shaper_${name} PRIVATE ${ARGN})
endfunction()
