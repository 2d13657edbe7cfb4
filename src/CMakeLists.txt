# The library. Sources are found by folder, so a new solver needs no line here.
set(layers core sim device kernel tune matmul ops api compat/dnn compat/gpgpu_sim compat/miopen)
list(TRANSFORM layers APPEND /*.cpp)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layers})

add_library(warpsmith SHARED ${sources})
add_library(warpsmith::warpsmith ALIAS warpsmith)
set_target_properties(warpsmith PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
target_compile_features(warpsmith PUBLIC cxx_std_20)
target_include_directories(warpsmith
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(warpsmith
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
warpsmith_embed_kernels(warpsmith ${CMAKE_CURRENT_SOURCE_DIR})

# The shipped machine descriptions are built in, so that the simulator needs no file.
file(GLOB machine_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/machines/*.machine)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${machine_files})
foreach(file IN LISTS machine_files)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND machine_rows "{\"${name}\", R\"machine(${text})machine\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/shipped_machines.inc CONTENT "@machine_rows@" @ONLY)
set_source_files_properties(sim/machines/catalog.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

set_source_files_properties(core/version.cpp PROPERTIES
  COMPILE_DEFINITIONS WARPSMITH_VERSION="${PROJECT_VERSION}")

# The hot loops: the simulator's instructions, the host references and the grouped solvers' search.
set(hot_sources ${sources})
list(FILTER hot_sources INCLUDE REGEX "/src/sim/(amdgpu/exec|ptx/exec|check|timing/gpu|timing/trace)/|/src/sim/core/(block|grid|scheduler)|recorder\\.cpp$|/grouped/(block_plan|cost|search|tiling)|reference[a-z_]*\\.cpp$")
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Registers are read as whatever type an instruction names, and selects must vectorise.
list(FILTER hot_sources INCLUDE REGEX "/src/sim/")
set_property(SOURCE ${hot_sources} APPEND PROPERTY
  COMPILE_OPTIONS -fno-strict-aliasing -fno-trapping-math -fno-math-errno)
set_property(SOURCE sim/ptx/exec/tensor_core.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)

# For the front ends and tests, which see the library's inner headers.
add_library(warpsmith_internal INTERFACE)
target_include_directories(warpsmith_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(warpsmith_internal
  INTERFACE warpsmith fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)

# The library looks for the shipped tuning records in ../share/warpsmith/db, from its own folder.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/warpsmith)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/db ${PROJECT_BINARY_DIR}/share/warpsmith/db SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/db DESTINATION share/warpsmith OPTIONAL
        FILES_MATCHING PATTERN *.jsonl)
