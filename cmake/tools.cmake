# The command, the preload library and the examples.

if(STACKWATCH_PRELOAD)
  stackwatch_read_sources(preload_sources tools/preload)
  add_library(stackwatch_preload MODULE ${preload_sources})
  stackwatch_runs_in_host(stackwatch_preload)
  target_link_libraries(stackwatch_preload PRIVATE stackwatch_shared ${STACKWATCH_LIBC_PARTS})
  target_link_options(stackwatch_preload PRIVATE ${STACKWATCH_SHARED_LINK_OPTIONS})
  set_target_properties(stackwatch_preload PROPERTIES OUTPUT_NAME stackwatch-preload
    LIBRARY_OUTPUT_DIRECTORY ${STACKWATCH_LIBDIR} INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
endif()

if(STACKWATCH_COMMAND)
  stackwatch_read_sources(tool_sources tools tools/perfdata tools/writers tools/commands/syscalls)
  # The assembler includes these, which the compiler's list of dependencies leaves out.
  file(GLOB page_files tools/writers/page/*)
  # Link-time optimization would assemble them in another folder, and lose their names.
  set_source_files_properties(tools/writers/html.c PROPERTIES OBJECT_DEPENDS "${page_files}"
    COMPILE_OPTIONS -fno-lto)
  add_library(stackwatch_tools STATIC ${tool_sources})
  target_compile_options(stackwatch_tools PRIVATE ${STACKWATCH_WARNINGS})
  target_link_libraries(stackwatch_tools PUBLIC stackwatch_static)

  add_executable(stackwatch_command tools/main.c)
  target_compile_options(stackwatch_command PRIVATE ${STACKWATCH_WARNINGS})
  target_link_libraries(stackwatch_command PRIVATE stackwatch_tools)
  set_target_properties(stackwatch_command PROPERTIES OUTPUT_NAME stackwatch
    RUNTIME_OUTPUT_DIRECTORY ${STACKWATCH_BINDIR})
  if(TARGET stackwatch_preload)
    add_dependencies(stackwatch_command stackwatch_preload)
  endif()
endif()

if(STACKWATCH_EXAMPLES)
  file(GLOB example_sources CONFIGURE_DEPENDS examples/*.c)
  # Only the tests ask for a C++ compiler.
  if(CMAKE_CXX_COMPILER_LOADED)
    list(APPEND example_sources ${PROJECT_SOURCE_DIR}/examples/thread_pool.cc)
  endif()
  foreach(source ${example_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(example_${name} ${source})
    target_compile_options(example_${name} PRIVATE ${STACKWATCH_WARNINGS})
    target_link_libraries(example_${name} PRIVATE stackwatch_shared pthread)
    set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  endforeach()
endif()
