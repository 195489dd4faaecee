# All of these preload the library into plain programs, or count its mappings.
if(STACKWATCH_SANITIZE)
  return()
endif()

stackwatch_fixture(hazard_host scenes/main.c scenes/allocator.c scenes/files.c scenes/privileges.c
  scenes/processes.c scenes/signals.c scenes/stacks.c scenes/support.c STANDALONE)
stackwatch_fixture(hazard_linked linked.c scenes/main.c scenes/support.c)
stackwatch_fixture(hazard_failures failures.c scenes/support.c)
stackwatch_fixture(hazard_secretive programs/secretive.c STANDALONE)

stackwatch_fixture(hazard_asan scenes/main.c scenes/allocator.c scenes/processes.c scenes/signals.c
  scenes/support.c STANDALONE)
target_compile_options(hazard_asan PRIVATE -fsanitize=address)
target_link_options(hazard_asan PRIVATE -fsanitize=address)

foreach(how plain static_libgcc ours_first ours_last)
  stackwatch_fixture(hazard_exceptions_${how} programs/exceptions.cc STANDALONE)
endforeach()
target_link_options(hazard_exceptions_static_libgcc PRIVATE -static-libgcc -static-libstdc++)
target_link_libraries(hazard_exceptions_ours_first PRIVATE stackwatch_shared stdc++ gcc_s)
target_link_libraries(hazard_exceptions_ours_last PRIVATE stdc++ gcc_s stackwatch_shared)
target_compile_definitions(hazard_exceptions_ours_first PRIVATE LINKED)
target_compile_definitions(hazard_exceptions_ours_last PRIVATE LINKED)

stackwatch_fixture(confined programs/confined.c STANDALONE)
stackwatch_fixture(confined_linked programs/confined.c)
target_compile_definitions(confined_linked PRIVATE LINKED)
add_library(confined_plugin MODULE ${CMAKE_CURRENT_LIST_DIR}/programs/plugin.c)
target_link_libraries(confined_plugin PRIVATE stackwatch_static)
set_target_properties(confined_plugin PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures)
stackwatch_script_test(hazards_confinement confinement_test.py)
stackwatch_fixture(hazard_ways scenes/main.c scenes/support.c scenes/surroundings.c
  scenes/ways_round.c STANDALONE)
target_link_libraries(hazard_ways PRIVATE rt)
add_library(hazard_early_library SHARED ${CMAKE_CURRENT_LIST_DIR}/programs/early.c)
target_include_directories(hazard_early_library PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(hazard_early_library PRIVATE _GNU_SOURCE)
target_link_libraries(hazard_early_library PRIVATE pthread)
set_target_properties(hazard_early_library PROPERTIES C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures)
stackwatch_fixture(hazard_early programs/early.c STANDALONE)
target_compile_definitions(hazard_early PRIVATE PROGRAM)
target_link_libraries(hazard_early PRIVATE hazard_early_library)
stackwatch_script_test(hazards_preload preload_test.py)

foreach(topic scenes linked hosts)
  stackwatch_script_test(hazards_${topic} ${topic}_test.py)
endforeach()
