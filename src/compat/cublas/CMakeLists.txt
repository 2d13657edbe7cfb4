add_library(cublas_headers INTERFACE)
target_include_directories(cublas_headers SYSTEM INTERFACE ${CUBLAS_HEADERS} ${CUDA_RUNTIME_HEADERS})
target_link_libraries(cublas_headers INTERFACE warpsmith_runtime)

set(exports exports/copies.cpp exports/gemm.cpp exports/gemv.cpp exports/vectors.cpp)
add_library(cublas_common OBJECT arguments.cpp copies.cpp handle.cpp products.cpp vectors.cpp
                                 ${exports})
# The same functions with 64-bit sizes.
add_library(cublas_wide OBJECT ${exports})
target_compile_definitions(cublas_wide PRIVATE CUBLAS_WIDE_SIZES)
target_link_libraries(cublas_common PUBLIC cublas_headers)
target_link_libraries(cublas_wide PUBLIC cublas_headers)

include(undeclared.cmake)
foreach(major 12 13)
  warpsmith_add_library_stand_in(cublas ${major} NOT_SUPPORTED 15 SOURCES version.cpp
    HEADERS ${CUBLAS_HEADERS}/cublas_api.h ${CUBLAS_HEADERS}/cublas.h ${CUBLAS_HEADERS}/cublasXt.h
    UNDECLARED ${undeclared} LIBRARIES cublas_common cublas_wide)
  warpsmith_add_library_stand_in(cublasLt ${major} NOT_SUPPORTED 15 SOURCES lt.cpp
    HEADERS ${CUBLAS_HEADERS}/cublasLt.h UNDECLARED ${undeclared_lt})
  target_compile_definitions(cublas${major} PRIVATE CUBLAS_MAJOR_VERSION=${major})
  target_compile_definitions(cublasLt${major} PRIVATE CUBLAS_MAJOR_VERSION=${major})
endforeach()
