find_package(GTest REQUIRED CONFIG)
option(SHAPER_PYTHON_TESTS "Add the tests that need Python and tests/requirements.txt" ON)
find_program(SHAPER_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/.venv/bin
             DOC "A Python with the packages of tests/requirements.txt")
option(SHAPER_FUZZ "Link the fuzz targets, in a clang build that is instrumented for them" OFF)

file(GLOB test_sources CONFIGURE_DEPENDS support/*.cpp unit/*.cpp command/*.cpp)
add_executable(shaper_tests ${test_sources})
shaper_compile_options(shaper_tests)
shaper_unit_per_folder(shaper_tests)
target_link_libraries(shaper_tests PRIVATE
  shaper_compiler shaper_importers shaper_exporters shaper_passes shaper_ir shaper_headers
  nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
target_compile_definitions(shaper_tests PRIVATE
  SHAPER_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SHAPER_TOOL="$<TARGET_FILE:circle-shaper>")
target_precompile_headers(shaper_tests PRIVATE
  <filesystem> <functional> <map> <ranges> <fmt/format.h> <formats_generated.h> <gmock/gmock.h>)
# Tests spend their time in the product, and compile in a third of the time this way.
target_compile_options(shaper_tests PRIVATE -O0)
add_dependencies(shaper_tests circle-shaper)

include(GoogleTest)
gtest_discover_tests(shaper_tests DISCOVERY_MODE PRE_TEST)

# Programs that see only the public headers.
function(shaper_program name source)
  add_executable(${name} ${source})
  shaper_compile_options(${name})
  target_link_libraries(${name} PRIVATE CircleShaper::circle_shaper ${ARGN})
endfunction()
shaper_program(example_resize ${PROJECT_SOURCE_DIR}/res/examples/resize.cpp)
shaper_program(bench_resize bench/resize.cpp)

set(examples ${PROJECT_SOURCE_DIR}/res/examples)
if(NOT SHAPER_FUZZ)
  add_library(plugin SHARED library/plugin.cpp)
  shaper_compile_options(plugin)
  target_link_libraries(plugin PRIVATE CircleShaper::circle_shaper)
  add_executable(plugin_host library/host.cpp)
  shaper_compile_options(plugin_host)
  target_link_libraries(plugin_host PRIVATE plugin)
  add_test(NAME library.shared_object COMMAND plugin_host ${examples}/classifier.txt)
endif()

foreach(target model syntax)
  if(SHAPER_FUZZ)
    shaper_program(fuzz_${target} fuzz/${target}.cpp -fsanitize=fuzzer)
  else()
    # Without libFuzzer they are only compiled, and so linted.
    add_library(fuzz_${target} OBJECT fuzz/${target}.cpp)
    shaper_compile_options(fuzz_${target})
    target_link_libraries(fuzz_${target} PRIVATE CircleShaper::circle_shaper)
  endif()
endforeach()

if(SHAPER_INSTALL AND NOT SHAPER_FUZZ)
  foreach(way install deb fetch)
    add_test(NAME package.${way}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/run ${way} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
    set_tests_properties(package.${way} PROPERTIES COST 1000 RESOURCE_LOCK package
      ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};SHAPER_UNITY_BUILD=${SHAPER_UNITY_BUILD}")
  endforeach()
endif()

# The differential tests need more runtimes, and have a command of their own: ./dev differential.
function(shaper_python_test name path)
  if(SHAPER_PYTHON_TESTS)
    add_test(NAME python.${name} COMMAND "${SHAPER_PYTHON}" -m pytest --quiet tests/${path}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_property(TEST python.${name} PROPERTY ENVIRONMENT
      SHAPER_TOOL=$<TARGET_FILE:circle-shaper> SHAPER_FLATC=$<TARGET_FILE:flatbuffers::flatc>
      PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  endif()
endfunction()
file(GLOB python_tests RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS test_*.py)
foreach(path IN LISTS python_tests)
  string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name ${path})
  shaper_python_test(${name} ${path})
endforeach()

if(SHAPER_PYTHON_MODULE AND SHAPER_PYTHON_TESTS)
  shaper_python_test(package python)
  foreach(way folder git wheel lacking)
    add_test(NAME package.pip.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/pip ${way}
             ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${SHAPER_PYTHON})
    set_tests_properties(package.pip.${way} PROPERTIES COST 100 ENVIRONMENT
      "CXX=${CMAKE_CXX_COMPILER};LDFLAGS=${CMAKE_EXE_LINKER_FLAGS};SHAPER_UNITY_BUILD=${SHAPER_UNITY_BUILD}")
  endforeach()
endif()

add_executable(print_axis_maps differential/print_axis_maps.cpp)
shaper_compile_options(print_axis_maps)
target_link_libraries(print_axis_maps PRIVATE
  shaper_importers shaper_passes shaper_ir shaper_headers nlohmann_json::nlohmann_json)
