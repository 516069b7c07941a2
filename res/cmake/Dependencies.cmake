# Finds the libraries, and names the packages of all that are missing in one error.
# Of every library but zlib, only the headers are used.

set(missing_libraries "")
set(missing_debian "")
set(missing_fedora "")
set(missing_conda "")

macro(shaper_require found library debian fedora conda)
  if(NOT ${found})
    list(APPEND missing_libraries "${library}")
    string(APPEND missing_debian " ${debian}")
    string(APPEND missing_fedora " ${fedora}")
    string(APPEND missing_conda " ${conda}")
  endif()
endmacro()

macro(shaper_require_package package debian fedora conda)
  find_package(${package} QUIET CONFIG)
  shaper_require(${package}_FOUND ${package} "${debian}" "${fedora}" "${conda}")
endmacro()

# FlatBuffers' CMake package changes its names between versions and distributions, and in a cross
# build its flatc is for the wrong machine. flatc must be of the same version as the headers.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h)
find_program(FLATBUFFERS_FLATC_EXECUTABLE flatc HINTS ${FLATBUFFERS_INCLUDE_DIR}/../bin)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
find_path(EIGEN_INCLUDE_DIR eigen3/Eigen/Core)
# Static if there is one: a shared library adds to the command's start-up time.
find_library(ZLIB_LIBRARY NAMES libz.a z NAMES_PER_DIR)
find_package(ZLIB QUIET)
find_package(Threads REQUIRED)
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ SHAPER_HAS_STATIC_LIBSTDCXX)

# The last three columns are the packages of Debian and Ubuntu, of Fedora, and of conda-forge.
shaper_require(FLATBUFFERS_INCLUDE_DIR FlatBuffers libflatbuffers-dev flatbuffers-devel flatbuffers)
shaper_require(FLATBUFFERS_FLATC_EXECUTABLE flatc flatbuffers-compiler flatbuffers-compiler flatbuffers)
shaper_require(PROTOZERO_INCLUDE_DIR protozero libprotozero-dev protozero-devel protozero)
shaper_require(EIGEN_INCLUDE_DIR Eigen libeigen3-dev eigen3-devel eigen)
shaper_require(ZLIB_FOUND zlib zlib1g-dev zlib-devel zlib)
shaper_require(SHAPER_HAS_STATIC_LIBSTDCXX "a static libstdc++" g++ libstdc++-static gxx)
shaper_require_package(absl libabsl-dev abseil-cpp-devel libabseil)
shaper_require_package(CLI11 libcli11-dev cli11-devel cli11)
shaper_require_package(fmt libfmt-dev fmt-devel fmt)
shaper_require_package(nlohmann_json nlohmann-json3-dev json-devel nlohmann_json)
shaper_require_package(spdlog libspdlog-dev spdlog-devel spdlog)
shaper_require_package(tomlplusplus libtomlplusplus-dev tomlplusplus-devel tomlplusplus)
if(ZLIB_FOUND)
  # Debian's libz.a goes into a shared object only if that does not export its symbols.
  target_link_options(ZLIB::ZLIB INTERFACE LINKER:--exclude-libs,libz.a)
endif()
if(SHAPER_BUILD_TESTS)
  shaper_require_package(GTest "libgtest-dev libgmock-dev" "gtest-devel gmock-devel" gtest)
endif()

if(missing_libraries)
  # So that the next run checks again.
  unset(SHAPER_HAS_STATIC_LIBSTDCXX CACHE)
  list(JOIN missing_libraries ", " missing_libraries)
  message(FATAL_ERROR "circle-shaper needs ${missing_libraries}. To install:\n"
    "  Debian, Ubuntu:  sudo apt-get install${missing_debian}\n"
    "  Fedora:          sudo dnf install${missing_fedora}\n"
    "  conda-forge:     conda install -c conda-forge${missing_conda}\n")
endif()

if(NOT TARGET flatbuffers::flatc)
  add_executable(flatbuffers::flatc IMPORTED)
  set_target_properties(flatbuffers::flatc PROPERTIES IMPORTED_LOCATION ${FLATBUFFERS_FLATC_EXECUTABLE})
endif()
