# The stand-in for HIP's runtime. It shares the CUDA layer's functions wherever the two agree.
find_package(ZLIB REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS *.cpp)
add_library(hip_support STATIC ${support_sources})
target_include_directories(hip_support SYSTEM PRIVATE ${ZSTD_INCLUDE_DIR})
target_link_libraries(hip_support PUBLIC warpsmith_runtime PRIVATE ${ZSTD_LIBRARY} ZLIB::ZLIB)

file(GLOB exports CONFIGURE_DEPENDS exports/*.cpp)
list(FILTER exports EXCLUDE REGEX "/version\\.cpp$")
add_library(hip_exports OBJECT ${exports})
target_link_libraries(hip_exports PUBLIC hip_support)

foreach(major 5 6 7)
  add_library(amdhip${major} SHARED exports/version.cpp)
  set_target_properties(amdhip${major} PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.${major})
  target_compile_definitions(amdhip${major} PRIVATE HIP_MAJOR_VERSION=${major})
  target_link_libraries(amdhip${major} PRIVATE hip_exports cudart_exports)
  target_link_options(amdhip${major} PRIVATE LINKER:-Bsymbolic LINKER:--no-undefined
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports/exports.map)
  warpsmith_add_stand_in(amdhip${major})
endforeach()
