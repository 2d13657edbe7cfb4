add_library(cufft_common OBJECT plan.cpp exports.cpp)
target_include_directories(cufft_common SYSTEM PRIVATE ${CUFFT_HEADERS})
target_link_libraries(cufft_common PUBLIC stand_in_numbers)
# Those of CUDA 12 and 13.
foreach(major 11 12)
  warpsmith_add_library_stand_in(cufft ${major} NOT_SUPPORTED 16 LIBRARIES cufft_common
    HEADERS ${CUFFT_HEADERS}/cufft.h ${CUFFT_HEADERS}/cufftXt.h)
endforeach()
