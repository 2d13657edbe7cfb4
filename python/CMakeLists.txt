execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
# STABLE_ABI takes effect only in a wheel for Python 3.12 or later.
nanobind_add_module(python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(python PRIVATE warpsmith_internal)
target_include_directories(python PRIVATE src)

# With build/python on PYTHONPATH, the package imports as it does once installed.
set(package ${CMAKE_CURRENT_BINARY_DIR}/warpsmith)
set_target_properties(python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
file(MAKE_DIRECTORY ${package}/torch/_compile)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} warpsmith/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()

# Its entry points too, by which PyTorch finds the back end of torch.compile.
file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml backend REGEX "_compile:backend")
string(REPLACE "\"" "" backend "${backend}")
file(WRITE ${package}.dist-info/entry_points.txt "[torch_dynamo_backends]\n${backend}\n")
file(WRITE ${package}.dist-info/METADATA "Name: warpsmith\nVersion: ${PROJECT_VERSION}\n")

if(SKBUILD)
  install(TARGETS python LIBRARY DESTINATION .)
endif()
