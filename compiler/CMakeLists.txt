shaper_layer(compiler shaper_importers shaper_exporters shaper_passes shaper_ir)
target_include_directories(shaper_compiler PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# The parts are compiled in, so that the command and the library find them wherever they lie.
file(GLOB parts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/res/parts/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${parts})
set(rows "")
foreach(part IN LISTS parts)
  cmake_path(GET part STEM name)
  file(READ ${part} text)
  string(APPEND rows "{\"${name}\", R\"part(${text})part\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/shipped_parts.inc CONTENT "@rows@" @ONLY)
target_include_directories(shaper_compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_library(CircleShaper::circle_shaper ALIAS shaper_compiler)

# The command sees only the library's public headers.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(circle-shaper ${cli_sources})
shaper_compile_options(circle-shaper)
shaper_unit_per_folder(circle-shaper)
target_compile_definitions(circle-shaper PRIVATE SHAPER_VERSION="${PROJECT_VERSION}")
target_link_libraries(circle-shaper PRIVATE shaper_compiler CLI11::CLI11 fmt::fmt-header-only
                      Threads::Threads)
# The targets of spdlog and toml++ would link shared libraries; their headers are enough.
target_compile_definitions(circle-shaper PRIVATE SPDLOG_FMT_EXTERNAL)
target_include_directories(circle-shaper SYSTEM PRIVATE
  $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
# Shared libraries would take longer to load than a small model takes to compile.
target_link_options(circle-shaper PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
set_target_properties(circle-shaper PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(CircleShaper::circle-shaper ALIAS circle-shaper)

if(SHAPER_PYTHON_MODULE)
  add_subdirectory(python)
endif()
