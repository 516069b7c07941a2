shaper_layer(passes shaper_ir)
target_include_directories(shaper_passes SYSTEM PRIVATE ${EIGEN_INCLUDE_DIR})
