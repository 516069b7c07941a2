include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(ZLIB)

include("${CMAKE_CURRENT_LIST_DIR}/CircleShaperTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CircleShaperAddModel.cmake")
