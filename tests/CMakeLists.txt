# Each folder with *_test.cpp files is one program, test_<folder>. support/ is shared by all.

# Tests spend their time in the library, so optimising them would only slow the build.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC warpsmith_internal GTest::gtest GTest::gtest_main)
set_source_files_properties(support/paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")

file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE test_support)
  if(folder MATCHES "^cli")
    add_dependencies(test_${folder} cli)
  endif()
  add_test(NAME ${folder} COMMAND test_${folder} --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES TIMEOUT 900 ENVIRONMENT
    "WARPSMITH_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;WARPSMITH_DB_DIR=${PROJECT_BINARY_DIR}/test-db")
endforeach()

# The library's own kernels must pass every check of the simulator.
set_property(TEST conv gemm mfma nn tensor topk APPEND PROPERTY ENVIRONMENT WARPSMITH_SIM_CHECK=all)

# The simulator's code for lesser processors.
foreach(isa avx2 baseline)
  foreach(folder sim sim_conformance)
    add_test(NAME ${folder}_${isa} COMMAND test_${folder} --gtest_brief=1)
    set_tests_properties(${folder}_${isa} PROPERTIES ENVIRONMENT
      "WARPSMITH_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;WARPSMITH_SIM_ISA=${isa}")
  endforeach()
endforeach()

target_link_libraries(test_cli_sim PRIVATE cuda_support host_linalg)
target_sources(test_mfma PRIVATE conv/random_spec.cpp)
target_link_libraries(test_cli_hip PRIVATE hip_support)
target_link_libraries(test_miopen PRIVATE miopen_device)

# Linked with NVIDIA's own libraries, by an RPATH, which the stand-ins must get past.
set(nvidias "")
foreach(library cudnn cublas cublasLt cusolver cufft cudart)
  find_library(NVIDIA_${library} ${library} HINTS ${CUDA_RUNTIME_HEADERS}/.. ${CUDNN_HEADERS}/..
               /usr/local/cuda PATH_SUFFIXES lib lib64)
  list(APPEND nvidias ${NVIDIA_${library}})
endforeach()
if(TARGET cudnn9 AND TARGET cusolver12 AND TARGET cufft12 AND NOT nvidias MATCHES NOTFOUND)
  file(GLOB sources CONFIGURE_DEPENDS cli_sim/library_client/*.cpp)
  add_executable(library_client ${sources})
  target_include_directories(library_client PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(library_client SYSTEM PRIVATE ${CUDNN_HEADERS} ${CUBLAS_HEADERS}
                             ${CUDA_RUNTIME_HEADERS})
  target_compile_options(library_client PRIVATE -g1)
  target_link_libraries(library_client PRIVATE ${nvidias})
  target_link_options(library_client PRIVATE LINKER:--disable-new-dtags)
  add_dependencies(test_cli_sim library_client)
endif()

# test_cuda runs the CUDA device over a stand-in, which dlopen finds already loaded under the
# driver's name.
add_library(fake_driver SHARED cuda/fake_driver/fake_driver.cpp)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake_driver)
target_include_directories(fake_driver PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_cuda PRIVATE fake_driver)
find_path(CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(test_cuda SYSTEM PRIVATE ${CUDA_HEADERS})
endif()

# test_hip does the same with HIP's runtime and compiler.
add_library(fake_hip SHARED hip/fake_runtime/fake_runtime.cpp)
set_target_properties(fake_hip PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 6
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake_hip)
target_include_directories(fake_hip PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_hip PRIVATE fake_hip)

# `make test-compilers` runs this with the oldest NVRTC and with the newest.
add_executable(nvidia_compile compilers/compile.cpp)
target_link_libraries(nvidia_compile PRIVATE warpsmith_internal)

# `make test-hip` needs ROCm's real compiler.
add_executable(hip_compile EXCLUDE_FROM_ALL hip/compile/compile.cpp)
target_link_libraries(hip_compile PRIVATE warpsmith_internal)

# The command, the Python package and the installed library, as users meet them.
if(WARPSMITH_BUILD_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  file(GLOB torch_tests CONFIGURE_DEPENDS python/test_torch*.py)
  add_test(NAME python COMMAND Python::Interpreter -m pytest -q --ignore-glob=*/python/test_torch*.py)
  add_test(NAME pytorch COMMAND Python::Interpreter -m pytest -q ${torch_tests})
  set_tests_properties(python pytorch PROPERTIES TIMEOUT 900 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    ENVIRONMENT WARPSMITH_BUILD_DIR=${PROJECT_BINARY_DIR})
  # These test the switch and not the solvers, so they take the one with the fewest kernels.
  set_property(TEST pytorch APPEND PROPERTY ENVIRONMENT WARPSMITH_ONLY_SOLVERS=portable_igemm)
endif()
