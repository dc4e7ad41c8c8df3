# Read by find_package(pylinclf). It defines the target pylinclf::core.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/pylinclfTargets.cmake")
