add_executable(host_overhead host_overhead.cpp)
target_link_libraries(host_overhead PRIVATE warpsmith::warpsmith Threads::Threads)

add_executable(run_once machine/run_once.cpp)
target_link_libraries(run_once PRIVATE warpsmith_internal)

foreach(name sweep estimate)
  add_executable(fit_${name} fitting/${name}.cpp)
  target_link_libraries(fit_${name} PRIVATE warpsmith_internal)
endforeach()

add_executable(mfma_counts EXCLUDE_FROM_ALL mfma_counts.cpp)
target_link_libraries(mfma_counts PRIVATE warpsmith_internal)

add_library(repeated_calls MODULE repeated_calls.cpp)
target_link_libraries(repeated_calls PRIVATE warpsmith_internal)
