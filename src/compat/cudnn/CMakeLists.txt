file(GLOB sources CONFIGURE_DEPENDS *.cpp graph/*.cpp)
file(GLOB headers ${CUDNN_HEADERS}/cudnn*.h)
warpsmith_add_library_stand_in(cudnn 9 NOT_SUPPORTED 3000 HEADERS ${headers} SOURCES ${sources}
  UNDECLARED GetBackdoor GetRNNDropoutLocationsInternal SetBackdoor SetBackdoorEx)
target_include_directories(cudnn9 SYSTEM PRIVATE ${CUDNN_HEADERS} ${CUDA_RUNTIME_HEADERS})
