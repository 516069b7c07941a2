find_package(GTest REQUIRED CONFIG)
set(SHAPER_PYTHON "" CACHE FILEPATH "A Python with ai-edge-litert, for the differential tests")
option(SHAPER_TEST_PACKAGING "Test the installed package, which builds the project again" ON)

file(GLOB test_sources CONFIGURE_DEPENDS support/*.cpp unit/*.cpp command/*.cpp)
add_executable(shaper_tests ${test_sources})
shaper_compile_options(shaper_tests)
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

if(EXISTS "${SHAPER_PYTHON}")
  add_test(NAME differential.rewrite_cases
           COMMAND ${SHAPER_PYTHON} -m differential.rewrite_cases --tool $<TARGET_FILE:circle-shaper>
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  add_test(NAME differential.random_models
           COMMAND ${SHAPER_PYTHON} -m differential --tool $<TARGET_FILE:circle-shaper> --optimize
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endif()
