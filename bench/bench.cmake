# The benchmark's workloads, in BUILD/bench. bench/run builds them as `bench_loads`.

add_custom_target(bench_loads)

function(stackwatch_bench_load name)
  set(target bench_${name})
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_LIST_DIR}/loads/${name}.c)
  target_compile_options(${target} PRIVATE ${STACKWATCH_WARNINGS} -fomit-frame-pointer)
  target_link_libraries(${target} PRIVATE ${ARGN} pthread ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX ""
    BUILD_RPATH_USE_ORIGIN ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(bench_loads ${target})
endfunction()

foreach(name spin unwind threads deadlock)
  add_executable(bench_${name} ${CMAKE_CURRENT_LIST_DIR}/loads/descend.c)
endforeach()
foreach(name chain getppid heartbeat spawn service stalls)
  add_executable(bench_${name})
endforeach()
foreach(name deadlock service stalls)
  target_sources(bench_${name} PRIVATE ${CMAKE_CURRENT_LIST_DIR}/loads/crowd.c)
endforeach()
add_library(bench_counters MODULE)
add_library(bench_filler MODULE)

stackwatch_bench_load(unwind stackwatch_static)
foreach(name chain spin counters deadlock heartbeat stalls)
  stackwatch_bench_load(${name} stackwatch_shared)
endforeach()
foreach(name threads getppid spawn filler service)
  stackwatch_bench_load(${name})
endforeach()
