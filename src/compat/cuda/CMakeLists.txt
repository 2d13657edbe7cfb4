# What the stand-ins for CUDA share: its containers, and its description of the device.
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_path(LZ4_INCLUDE_DIR lz4.h REQUIRED)
find_library(LZ4_LIBRARY lz4 REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_support STATIC ${support_sources})
target_include_directories(cuda_support SYSTEM PRIVATE ${ZSTD_INCLUDE_DIR} ${LZ4_INCLUDE_DIR})
target_link_libraries(cuda_support PUBLIC warpsmith_runtime PRIVATE ${ZSTD_LIBRARY} ${LZ4_LIBRARY})

file(GLOB common_exports CONFIGURE_DEPENDS cudart/*.cpp)
list(FILTER common_exports EXCLUDE REGEX "/(versioned|missing)\\.cpp$")
add_library(cudart_exports OBJECT ${common_exports})
target_link_libraries(cudart_exports PUBLIC cuda_support)

foreach(major 12 13)
  configure_file(cudart/exports.map.in exports${major}.map @ONLY)
  add_library(cudart${major} SHARED cudart/versioned.cpp cudart/missing.cpp)
  set_target_properties(cudart${major} PROPERTIES OUTPUT_NAME cudart SUFFIX .so.${major})
  target_compile_definitions(cudart${major} PRIVATE CUDART_MAJOR_VERSION=${major})
  target_link_libraries(cudart${major} PRIVATE cudart_exports)
  target_link_options(cudart${major} PRIVATE LINKER:-Bsymbolic
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports${major}.map)
  warpsmith_add_stand_in(cudart${major})
endforeach()

# The driver is another layer over the same functions, which it does not export.
file(GLOB driver_exports CONFIGURE_DEPENDS driver/*.cpp)
add_library(cuda_driver SHARED ${driver_exports} cudart/versioned.cpp)
set_target_properties(cuda_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
target_compile_definitions(cuda_driver PRIVATE CUDART_MAJOR_VERSION=13)
target_link_libraries(cuda_driver PRIVATE cudart_exports)
target_link_options(cuda_driver PRIVATE LINKER:-Bsymbolic
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/driver/exports.map)
warpsmith_add_stand_in(cuda_driver)

configure_file(triton_ptxas.sh ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/warpsmith/triton_ptxas.sh COPYONLY)
install(PROGRAMS triton_ptxas.sh DESTINATION ${CMAKE_INSTALL_LIBDIR}/warpsmith)
configure_file(sitecustomize.py ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/warpsmith/python/sitecustomize.py
               COPYONLY)
install(FILES sitecustomize.py DESTINATION ${CMAKE_INSTALL_LIBDIR}/warpsmith/python)
