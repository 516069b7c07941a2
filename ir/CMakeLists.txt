set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(GLOB schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/res/schemas/*.fbs)
add_custom_command(
  OUTPUT ${generated}/formats_generated.h ${generated}/formats_bfbs_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums --gen-all --gen-name-strings --bfbs-gen-embed
          --bfbs-builtins -o ${generated} ${PROJECT_SOURCE_DIR}/res/schemas/formats.fbs
  DEPENDS ${schemas}
  COMMENT "Generating the accessors of the schemas")
add_custom_target(shaper_schemas DEPENDS ${generated}/formats_generated.h)

# What the graph's headers include. Of Abseil, only inline code is used.
add_library(shaper_headers INTERFACE)
add_dependencies(shaper_headers shaper_schemas)
target_include_directories(shaper_headers SYSTEM INTERFACE
  ${generated}
  ${FLATBUFFERS_INCLUDE_DIR}
  $<TARGET_PROPERTY:absl::inlined_vector,INTERFACE_INCLUDE_DIRECTORIES>)
# Otherwise FlexBuffers, for reading a string as a number, needs FlatBuffers' compiled library.
target_compile_definitions(shaper_headers INTERFACE FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_link_libraries(shaper_headers INTERFACE fmt::fmt-header-only)

shaper_layer(ir ZLIB::ZLIB Threads::Threads)
