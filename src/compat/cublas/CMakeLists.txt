add_library(cublas_headers INTERFACE)
target_include_directories(cublas_headers SYSTEM INTERFACE ${CUBLAS_HEADERS} ${CUDA_RUNTIME_HEADERS})
target_link_libraries(cublas_headers INTERFACE warpsmith_runtime)

set(exports exports/copies.cpp exports/gemm.cpp exports/gemv.cpp exports/solvers.cpp
            exports/vectors.cpp)
add_library(cublas_product OBJECT arguments.cpp product.cpp wide.cpp)
add_library(cublas_solvers OBJECT solvers.cpp)
add_library(cublas_lt OBJECT lt/descriptors.cpp lt/matmul.cpp)
add_library(cublas_common OBJECT copies.cpp handle.cpp products.cpp vectors.cpp ${exports})
# The same functions with 64-bit sizes.
add_library(cublas_64 OBJECT ${exports})
target_compile_definitions(cublas_64 PRIVATE CUBLAS_WIDE_SIZES)
foreach(part product solvers lt common 64)
  target_link_libraries(cublas_${part} PUBLIC cublas_headers)
endforeach()

include(undeclared.cmake)
foreach(major 12 13)
  warpsmith_add_library_stand_in(cublas ${major} NOT_SUPPORTED 15 SOURCES version.cpp
    HEADERS ${CUBLAS_HEADERS}/cublas_api.h ${CUBLAS_HEADERS}/cublas.h ${CUBLAS_HEADERS}/cublasXt.h
    UNDECLARED ${undeclared} LIBRARIES cublas_product cublas_solvers cublas_common cublas_64 stand_in_numbers)
  warpsmith_add_library_stand_in(cublasLt ${major} NOT_SUPPORTED 15 SOURCES lt/version.cpp
    HEADERS ${CUBLAS_HEADERS}/cublasLt.h UNDECLARED ${undeclared_lt}
    LIBRARIES cublas_product cublas_lt stand_in_numbers)
  target_compile_definitions(cublas${major} PRIVATE CUBLAS_MAJOR_VERSION=${major})
  target_compile_definitions(cublasLt${major} PRIVATE CUBLAS_MAJOR_VERSION=${major})
endforeach()
