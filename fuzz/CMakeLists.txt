# libFuzzer targets, in a build tree of their own: `make fuzz`. Each compiles with sanitizers only
# the files that its parser runs, and takes the rest from the ordinary build's library.
cmake_minimum_required(VERSION 3.22)
project(warpsmith_fuzz LANGUAGES CXX)

set(root ${PROJECT_SOURCE_DIR}/..)
set(WARPSMITH_LIBRARY ${root}/build/lib/libwarpsmith.so CACHE FILEPATH "The ordinary build's library")
find_package(fmt REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
include_directories(${root}/include ${root}/src)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers})

add_library(common OBJECT ${root}/src/core/text.cpp ${root}/src/core/tensor.cpp)

# fuzzer(NAME PATTERN...): NAME.cpp, with the files under src/ that match. Seeds are in seeds/NAME/.
function(fuzzer name)
  list(TRANSFORM ARGN PREPEND ${root}/src/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name} ${name}.cpp ${sources})
  target_link_libraries(${name} PRIVATE common fmt::fmt ${WARPSMITH_LIBRARY})
endfunction()

fuzzer(command_line ops/operations.cpp ops/*/text*.cpp ops/*/text/*.cpp ops/*/problem.cpp
       ops/conv/bias/problem.cpp ops/conv/geometry.cpp ops/conv/layout.cpp
       ops/topk/spec.cpp ops/topk/sample/text.cpp ops/topk/sample/problem.cpp
       ops/flags.cpp ops/tensor/operands.cpp ops/tensor/*/problem.cpp
       ops/nn/common/line.cpp ops/nn/common/problem.cpp ops/nn/pooling/pooling.cpp)
fuzzer(problem_list core/text_file.cpp compat/miopen/command_list.cpp compat/miopen/shell_words.cpp)
fuzzer(miopen_database core/text_file.cpp compat/miopen/text_*.cpp compat/miopen/key.cpp)
fuzzer(records tune/record.cpp tune/record_m*.cpp tune/config.cpp)
fuzzer(npy cli/npy.cpp)
fuzzer(ptx sim/ptx/module.cpp sim/ptx/types.cpp sim/ptx/syntax/*.cpp sim/ptx/decode/*.cpp)
fuzzer(machine core/text_file.cpp sim/machines/description.cpp compat/gpgpu_sim/config.cpp
       compat/gpgpu_sim/options.cpp)
fuzzer(fatbin compat/cuda/fatbin.cpp)
target_link_libraries(fatbin PRIVATE zstd lz4)
fuzzer(cubin compat/cuda/cubin.cpp)
fuzzer(suppressions core/text_file.cpp sim/suppressions.cpp)
fuzzer(bundle compat/hip/bundle.cpp)
target_link_libraries(bundle PRIVATE zstd z)
fuzzer(code_object sim/amdgpu/load/*.cpp sim/amdgpu/decode/*.cpp)
