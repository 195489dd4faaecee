add_library(api_support OBJECT ${CMAKE_CURRENT_LIST_DIR}/support.cc)
target_link_libraries(api_support PUBLIC stackwatch_shared ${CMAKE_DL_LIBS})
target_compile_features(api_support PUBLIC cxx_std_17)

stackwatch_gtest(api_sampling lperf_test.cc sampler_test.cc host_test.cc)
stackwatch_gtest(api_concurrent concurrent_test.cc)
target_link_libraries(api_sampling PRIVATE api_support)
target_link_libraries(api_concurrent PRIVATE api_support)
set_tests_properties(api_concurrent PROPERTIES LABELS tsan)
stackwatch_script_test(api_unprivileged unprivileged_test.py $<TARGET_FILE:api_sampling>)
stackwatch_unit_test(api_lperf_limit lperf_limit_test.c)

# Both ask for one address, so that no other mapping can take it in between.
foreach(name early later)
  add_library(api_${name} MODULE ${CMAKE_CURRENT_LIST_DIR}/plugin.c)
  target_include_directories(api_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(api_${name} PRIVATE WORK=${name}_work)
  target_link_options(api_${name} PRIVATE -Wl,-Ttext-segment=0x20000000)
  set_target_properties(api_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures)
  stackwatch_no_sanitizer(api_${name})
  add_dependencies(api_sampling api_${name})
endforeach()
