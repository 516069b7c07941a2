shaper_layer(importers shaper_ir $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
