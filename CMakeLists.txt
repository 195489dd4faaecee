cmake_minimum_required(VERSION 3.16)
project(stackwatch VERSION 0.1.0 LANGUAGES C)

include(CTest)
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

# Every sources.txt below the given folders lists the files of its own folder.
function(stackwatch_read_sources out)
  set(all "")
  foreach(folder ${ARGN})
    set(list ${PROJECT_SOURCE_DIR}/${folder}/sources.txt)
    if(EXISTS ${list})
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
      file(STRINGS ${list} names)
      list(TRANSFORM names REPLACE "@ARCH@" ${CMAKE_SYSTEM_PROCESSOR})
      list(TRANSFORM names PREPEND ${PROJECT_SOURCE_DIR}/${folder}/)
      list(APPEND all ${names})
    endif()
  endforeach()
  set(${out} ${all} PARENT_SCOPE)
endfunction()

stackwatch_read_sources(library_sources
  base symbolize table unwind perf report sampler trace watch api)
add_library(stackwatch_static STATIC ${library_sources})
set_target_properties(stackwatch_static PROPERTIES POSITION_INDEPENDENT_CODE ON
  C_VISIBILITY_PRESET hidden OUTPUT_NAME stackwatch)
target_compile_options(stackwatch_static PRIVATE -Wall -Wextra -Wconversion)
target_compile_definitions(stackwatch_static PUBLIC SWI_HAVE_LIBUNWIND=1 SWI_HAVE_LZ4=1
  SWI_HAVE_LZMA=1 SWI_HAVE_DEMANGLER=1)
target_link_libraries(stackwatch_static PUBLIC lz4 lzma iberty pthread dl)

stackwatch_read_sources(tool_sources tools tools/perfdata tools/writers tools/syscalls)
if(tool_sources)
  add_library(stackwatch_tools STATIC ${tool_sources})
  target_compile_options(stackwatch_tools PRIVATE -Wall -Wextra -Wconversion)
  target_link_libraries(stackwatch_tools PUBLIC stackwatch_static dw elf zstd z sqlite3)
endif()
if(EXISTS ${PROJECT_SOURCE_DIR}/tools/main.c)
  add_executable(stackwatch_command tools/main.c)
  set_target_properties(stackwatch_command PROPERTIES OUTPUT_NAME stackwatch
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(stackwatch_command stackwatch_tools)
endif()

if(BUILD_TESTING)
  enable_language(CXX)
  add_subdirectory(tests)
endif()
