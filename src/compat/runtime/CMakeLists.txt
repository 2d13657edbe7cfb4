# The stand-ins have the vendors' names, so they lie in lib/warpsmith/, where no loader looks unasked.
add_custom_target(stand_ins)

function(warpsmith_add_stand_in target)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/warpsmith
    INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
  # The simulated device outlives any one library that the program loads and unloads.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  add_dependencies(stand_ins ${target})
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/warpsmith)
endfunction()

# The state of the runtime: one copy in a process, whichever stand-ins it loads.
file(GLOB runtime_sources CONFIGURE_DEPENDS *.cpp)
add_library(warpsmith_runtime SHARED ${runtime_sources})
target_link_libraries(warpsmith_runtime PUBLIC warpsmith_internal PRIVATE ${CMAKE_DL_LIBS})
warpsmith_add_stand_in(warpsmith_runtime)

file(GLOB loader_sources CONFIGURE_DEPENDS loader/*.cpp)
add_library(warpsmith_audit MODULE ${loader_sources})
target_include_directories(warpsmith_audit PRIVATE ${PROJECT_SOURCE_DIR}/src)
# It is loaded before any sanitizer's runtime, and must not bring libstdc++ into every process.
target_compile_options(warpsmith_audit PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(warpsmith_audit PRIVATE -fno-sanitize=all LINKER:--as-needed)
warpsmith_add_stand_in(warpsmith_audit)
