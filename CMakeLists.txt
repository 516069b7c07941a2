cmake_minimum_required(VERSION 3.25)
# CMake's own -O3 takes longer to compile, and runs no faster.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags for release builds")
endif()
project(CircleShaper VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "Resolves the shapes of Circle and TFLite models")

option(SHAPER_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SHAPER_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(SHAPER_INSTALL_ONE_NAMES "Install circle2circle, tflite2circle and circle-resizer as links" OFF)
option(SHAPER_PYTHON_MODULE "Build the Python module" OFF)
option(SHAPER_UNITY_BUILD "Compile each folder as one unit" ON)
option(SHAPER_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(res/cmake/Dependencies.cmake)
include(res/cmake/Targets.cmake)

add_subdirectory(ir)
add_subdirectory(importers)
add_subdirectory(exporters)
add_subdirectory(passes)
add_subdirectory(compiler)

include(res/cmake/CircleShaperAddModel.cmake)
if(SHAPER_INSTALL)
  include(res/cmake/Install.cmake)
endif()

if(SHAPER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
