warpsmith_add_library_stand_in(cusparse 12 NOT_SUPPORTED 10 SOURCES handle.cpp
  HEADERS ${CUSPARSE_HEADERS}/cusparse.h)
target_include_directories(cusparse12 SYSTEM PRIVATE ${CUSPARSE_HEADERS} ${CUDA_RUNTIME_HEADERS})
