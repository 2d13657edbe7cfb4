# The stand-ins for cuDNN and cuBLAS. Each is built against NVIDIA's headers, if those are installed.
set(hints HINTS ENV CUDNN_ROOT ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
find_path(CUDA_RUNTIME_HEADERS cuda_runtime_api.h ${hints})
find_path(CUDNN_HEADERS cudnn_graph.h ${hints})  # Only cuDNN 9 has this one.
find_path(CUBLAS_HEADERS cublas_api.h ${hints})

file(GLOB support CONFIGURE_DEPENDS *.cpp)
add_library(stand_in_support STATIC EXCLUDE_FROM_ALL ${support})
target_link_libraries(stand_in_support PUBLIC warpsmith_runtime)

# Builds lib<NAME>.so.<MAJOR>. It exports each function that HEADERS declare and, after the prefix,
# UNDECLARED lists. Those that it does not define return NOT_SUPPORTED.
function(warpsmith_add_library_stand_in name major)
  cmake_parse_arguments(PARSE_ARGV 2 "" "" "NOT_SUPPORTED" "UNDECLARED;HEADERS;SOURCES;LIBRARIES")
  set(target ${name}${major})
  list(TRANSFORM _UNDECLARED PREPEND ${name} OUTPUT_VARIABLE functions)
  foreach(file IN LISTS _HEADERS)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    string(REGEX MATCHALL "${name}[A-Z][A-Za-z0-9_]*\\(" found "${text}")
    string(REPLACE "(" "" found "${found}")
    list(APPEND functions ${found})
  endforeach()
  list(REMOVE_DUPLICATES functions)
  list(TRANSFORM functions REPLACE "(.+)" "FUNCTION(\\1)\n")
  list(JOIN functions "" functions)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  configure_file(${here}/missing.cpp.in ${target}_missing.cpp @ONLY)
  configure_file(${here}/exports.map.in ${target}.map @ONLY)

  add_library(${target} SHARED ${_SOURCES} ${CMAKE_CURRENT_BINARY_DIR}/${target}_missing.cpp)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${major})
  target_link_libraries(${target} PRIVATE ${_LIBRARIES} stand_in_support)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  warpsmith_add_stand_in(${target})
endfunction()

foreach(library cudnn cublas)
  string(TOUPPER ${library}_HEADERS headers)
  if(CUDA_RUNTIME_HEADERS AND ${headers})
    add_subdirectory(../${library} ${library})
  else()
    message(STATUS "No stand-in for ${library}: set ${headers} and CUDA_RUNTIME_HEADERS for one")
  endif()
endforeach()
