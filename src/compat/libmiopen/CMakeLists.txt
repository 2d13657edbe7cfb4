# libMIOpen.so.1, twice: for GPUs, and as a stand-in under `warpsmith sim`. They differ only in the
# file that implements platform.hpp.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/platform_[a-z]+\\.cpp$")
add_library(miopen_exports OBJECT ${sources})
target_link_libraries(miopen_exports PUBLIC warpsmith_internal)

foreach(platform device simulator)
  add_library(miopen_${platform} SHARED platform_${platform}.cpp)
  set_target_properties(miopen_${platform} PROPERTIES OUTPUT_NAME MIOpen SUFFIX .so.1)
  target_link_libraries(miopen_${platform} PRIVATE miopen_exports)
  target_link_options(miopen_${platform} PRIVATE LINKER:-Bsymbolic LINKER:--no-undefined
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endforeach()

target_link_libraries(miopen_simulator PRIVATE stand_in_support)
warpsmith_add_stand_in(miopen_simulator)

# Alone in its folder, so that LD_LIBRARY_PATH can name that and bring in no stand-in.
set_target_properties(miopen_device PROPERTIES INSTALL_RPATH "$ORIGIN/../.."
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/warpsmith/miopen)
add_dependencies(stand_ins miopen_device)
install(TARGETS miopen_device LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/warpsmith/miopen)
