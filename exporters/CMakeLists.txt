shaper_layer(exporters shaper_ir $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
