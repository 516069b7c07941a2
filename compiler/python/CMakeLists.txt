# The extension `circle_shaper._core`. Like the command, it sees only the library's public headers.

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python module needs Python 3.11 or later, with its headers. To install:\n"
    "  Debian, Ubuntu:  sudo apt-get install python3-dev\n"
    "  Fedora:          sudo dnf install python3-devel\n")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind QUIET CONFIG)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python module needs nanobind: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

nanobind_add_module(shaper_python STABLE_ABI NB_SUPPRESS_WARNINGS binding.cpp)
shaper_compile_options(shaper_python)
target_compile_definitions(shaper_python PRIVATE SHAPER_VERSION="${PROJECT_VERSION}")
target_link_libraries(shaper_python PRIVATE shaper_compiler)
# The module needs nothing but libc, and keeps its C++ runtime apart from that of other modules.
target_link_options(shaper_python PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# With PYTHONPATH at python/ of the build directory, the package works without being installed.
set(package ${PROJECT_BINARY_DIR}/python/circle_shaper)
set_target_properties(shaper_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS circle_shaper/*.py*)
foreach(file IN LISTS files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS shaper_python DESTINATION circle_shaper)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/res/parts DESTINATION circle_shaper)
  install(TARGETS circle-shaper DESTINATION ${SKBUILD_SCRIPTS_DIR})
  if(SHAPER_LICENCES)
    install(DIRECTORY ${SHAPER_LICENCES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/third_party)
  endif()
endif()
