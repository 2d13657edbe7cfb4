cmake_minimum_required(VERSION 3.22)
project(warpsmith VERSION 0.2.0 LANGUAGES CXX)

option(WARPSMITH_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(WARPSMITH_BUILD_PYTHON "Build the Python module; needs nanobind" OFF)
# A newer compiler's new warnings should not stop a user's build.
set(is_tested_build OFF)
if(PROJECT_IS_TOP_LEVEL AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  set(is_tested_build ON)
endif()
option(WARPSMITH_WERROR "Treat warnings as errors" ${is_tested_build})

include(cmake/Toolchain.cmake)
include(cmake/EmbedKernels.cmake)

if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR lib)  # Where the Python module looks, whatever the system's habit.
endif()
include(GNUInstallDirs)

include(cmake/Dependencies.cmake)

add_subdirectory(src)
add_subdirectory(src/compat/runtime)
add_subdirectory(src/compat/cuda)
add_subdirectory(src/compat/hip)
add_subdirectory(src/compat/stand_in)
add_subdirectory(src/compat/libmiopen)
add_subdirectory(src/cli)
if(WARPSMITH_BUILD_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)

if(WARPSMITH_BUILD_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
