set(symbol_files ${PROJECT_BINARY_DIR}/fixtures/symbolize)
set(symbol_sources ${CMAKE_CURRENT_LIST_DIR}/fixtures)
add_custom_command(OUTPUT ${symbol_files}/built
  COMMAND ${symbol_sources}/build.sh ${CMAKE_C_COMPILER} ${symbol_files}
  DEPENDS ${symbol_sources}/build.sh ${symbol_sources}/code.c ${symbol_sources}/foreign.c
  COMMENT "Building ELF files to name"
  VERBATIM)
add_custom_target(symbolize_fixtures DEPENDS ${symbol_files}/built)

foreach(topic modules symbols elf jitmap)
  stackwatch_unit_test(symbolize_${topic} ${topic}_test.c support.c)
  target_link_libraries(symbolize_${topic} PRIVATE pthread ${CMAKE_DL_LIBS})
  add_dependencies(symbolize_${topic} symbolize_fixtures)
endforeach()
stackwatch_unit_test(symbolize_bookkeeping bookkeeping_test.c)
stackwatch_unit_test(symbolize_demangle demangle_test.c)
target_link_options(symbolize_demangle PRIVATE -Wl,--wrap=malloc,--wrap=realloc)
