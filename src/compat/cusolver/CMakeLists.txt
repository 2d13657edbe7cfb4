add_library(cusolver_common OBJECT handles.cpp typed.cpp generic.cpp)
target_include_directories(cusolver_common SYSTEM PRIVATE ${CUSOLVER_HEADERS})
target_link_libraries(cusolver_common PUBLIC cublas_headers)
file(GLOB headers ${CUSOLVER_HEADERS}/cusolver[DSR_]*.h)
# Those of CUDA 12 and 13.
foreach(major 11 12)
  warpsmith_add_library_stand_in(cusolver ${major} NOT_SUPPORTED 9 HEADERS ${headers}
    LIBRARIES cusolver_common cublas_product cublas_solvers stand_in_numbers)
endforeach()
