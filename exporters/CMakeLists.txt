shaper_layer(exporters shaper_ir $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_include_directories(shaper_exporters SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
