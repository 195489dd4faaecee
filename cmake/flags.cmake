# Compiler settings and output folders for everything in this project.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_CXX_STANDARD 17)

# The build tree has the shape of an installed one, so one relative path serves both.
file(RELATIVE_PATH STACKWATCH_LIBDIR_FROM_BINDIR
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(STACKWATCH_BINDIR ${PROJECT_BINARY_DIR}/bin)
get_filename_component(STACKWATCH_LIBDIR
  ${STACKWATCH_BINDIR}/${STACKWATCH_LIBDIR_FROM_BINDIR} ABSOLUTE)

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
add_compile_definitions(_GNU_SOURCE SWI_VERSION="${PROJECT_VERSION}"
  SWI_LIBDIR_FROM_BINDIR="${STACKWATCH_LIBDIR_FROM_BINDIR}")

set(STACKWATCH_WARNINGS -Wall -Wextra -Wconversion)
if(STACKWATCH_WERROR)
  list(APPEND STACKWATCH_WARNINGS -Werror)
endif()

# For code that is loaded into a host. Its own frames must unwind, and it must never enter the
# loader to bind a call: -fno-plt sees to that even when the host links the static library lazily.
# It is never optimized at link time: the signal-safety check must see the calls that will be made,
# the static library must link with any compiler, and names defined in assembly must stay visible.
function(stackwatch_runs_in_host target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE ${STACKWATCH_WARNINGS}
    -fasynchronous-unwind-tables -fno-plt -fno-lto -ffunction-sections -fdata-sections)
endfunction()

# nodelete: our threads and signal handlers outlive a dlclose. noseparate-code: the loader makes
# two mappings in place of four, for every program that a script runs.
set(STACKWATCH_SHARED_LINK_OPTIONS "LINKER:-z,now,-z,relro,-z,nodelete,-z,noseparate-code"
  "LINKER:--exclude-libs,ALL,--as-needed,--gc-sections")

if(STACKWATCH_SANITIZE)
  add_compile_options(-fsanitize=${STACKWATCH_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${STACKWATCH_SANITIZE})
  add_compile_definitions(SWI_SANITIZED=1)
else()
  # clang leaves a sanitizer's names to the program, so only plain builds can insist on this.
  list(APPEND STACKWATCH_SHARED_LINK_OPTIONS LINKER:--no-undefined)
endif()
