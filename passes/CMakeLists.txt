shaper_layer(passes shaper_ir)
target_include_directories(shaper_passes SYSTEM PRIVATE ${EIGEN_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
# Without optimisation, GCC cannot compile some vector intrinsics after a precompiled fmt header,
# whose pragmas then leave __OPTIMIZE__ defined.
set_source_files_properties(evaluate/eigen.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
# At -O2, GCC vectorises no loop whose length it does not know.
set_source_files_properties(quantize/row_coder.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release,RelWithDebInfo>:-O3>
  SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
