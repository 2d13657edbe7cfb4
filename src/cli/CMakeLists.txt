
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(cli ${sources})
set_target_properties(cli PROPERTIES OUTPUT_NAME warpsmith)
target_link_libraries(cli PRIVATE warpsmith_internal CLI11::CLI11)
add_dependencies(cli stand_ins)

# Parsing a few words takes no time; optimising the parser would double the time to build it.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_custom_command(TARGET cli POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink warpsmith $<TARGET_FILE_DIR:cli>/MIOpenDriver)
