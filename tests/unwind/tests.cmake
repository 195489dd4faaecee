set(scenes_source ${CMAKE_CURRENT_LIST_DIR}/fixtures)
set(scenes_output ${PROJECT_BINARY_DIR}/fixtures)
set(scenes_flags -std=gnu11 -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR} -pthread)
file(MAKE_DIRECTORY ${scenes_output})
if(CMAKE_CROSSCOMPILING)
  set(SCENES_GCC ${CMAKE_C_COMPILER})
  set(scenes_clang_flags --target=${STACKWATCH_ARCH}-linux-gnu)
endif()
find_program(SCENES_GCC gcc)
find_program(SCENES_CLANG clang)
find_program(SCENES_LLD ld.lld)
find_program(SCENES_MUSL musl-gcc)

# The target unwind_scenes builds BUILD/fixtures/libscenes_VARIANT.so for every variant.
add_custom_target(unwind_scenes ALL)
function(unwind_scenes variant compiler)
  stackwatch_script_test(unwind_scenes_${variant} scenes_test.py ${variant})
  if(NOT compiler)
    return()
  endif()
  set(compile ${compiler} ${scenes_flags} ${ARGN} -shared -fPIC -Wl,-z,lazy)
  set(far ${scenes_output}/libscenes_far_${variant}.so)
  set(scenes ${scenes_output}/libscenes_${variant}.so)
  add_custom_command(OUTPUT ${scenes} ${far} VERBATIM
    COMMAND ${compile} ${scenes_source}/far.c -o ${far} -Wl,-soname,libscenes_far_${variant}.so
    COMMAND ${compile} ${scenes_source}/scenes.c ${far} -o ${scenes} -Wl,-rpath,$ORIGIN
    DEPENDS ${scenes_source}/far.c ${scenes_source}/scenes.c ${scenes_source}/scenes.h)
  add_custom_target(unwind_scenes_library_${variant} DEPENDS ${scenes})
  add_dependencies(unwind_scenes unwind_scenes_library_${variant})
endfunction()

foreach(compiler gcc clang)
  string(TOUPPER SCENES_${compiler} program)
  set(command ${${program}} ${scenes_${compiler}_flags})
  unwind_scenes(${compiler}_O2 ${command} -O2 -fomit-frame-pointer)
  unwind_scenes(${compiler}_O2_fp ${command} -O2 -fno-omit-frame-pointer)
  unwind_scenes(${compiler}_O0 ${command} -O0)
  if(STACKWATCH_ARCH STREQUAL aarch64)
    unwind_scenes(${compiler}_signed ${command} -O2 -mbranch-protection=standard)
    unwind_scenes(${compiler}_sve ${command} -O2 -march=armv8.2-a+sve)
  endif()
endforeach()
if(SCENES_LLD)
  unwind_scenes(lld ${SCENES_CLANG} ${scenes_clang_flags} -O2 -fuse-ld=lld)
endif()

# The same for fixtures/random_scenes.c, as BUILD/fixtures/librandom_COMPILER_FLAGS.so.
set(random_flags_O0 -O0)
set(random_flags_O2 -O2)
set(random_flags_hardened -O2 -fno-omit-frame-pointer -fstack-clash-protection
  -fstack-protector-strong -Wno-unused-command-line-argument)
foreach(compiler gcc clang)
  string(TOUPPER SCENES_${compiler} program)
  foreach(flags O0 O2 hardened)
    stackwatch_script_test(unwind_random_${compiler}_${flags} random_test.py ${compiler}_${flags})
    set(library ${scenes_output}/librandom_${compiler}_${flags}.so)
    if(${program})
      add_custom_command(OUTPUT ${library} VERBATIM
        COMMAND ${${program}} ${scenes_${compiler}_flags} ${scenes_flags} ${random_flags_${flags}}
          -shared -fPIC ${scenes_source}/random_scenes.c -o ${library}
        DEPENDS ${scenes_source}/random_scenes.c ${scenes_source}/scenes.h)
      add_custom_target(unwind_random_library_${compiler}_${flags} DEPENDS ${library})
      add_dependencies(unwind_scenes unwind_random_library_${compiler}_${flags})
    endif()
  endforeach()
endforeach()

stackwatch_test_program(unwind_driver driver.c)
target_link_libraries(unwind_driver PRIVATE stackwatch_static)
set_target_properties(unwind_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${scenes_output})
add_dependencies(unwind_driver unwind_scenes)

# The driver with the scenes linked in: a static program, which has no .eh_frame_hdr, and one on
# musl, whose libc has no tables at all.
stackwatch_script_test(unwind_scenes_static scenes_test.py static)
stackwatch_script_test(unwind_scenes_musl scenes_test.py musl)
set_property(TEST unwind_scenes_static unwind_scenes_musl PROPERTY LABELS nosanitize)
if(NOT STACKWATCH_SANITIZE)
  stackwatch_test_program(unwind_driver_static driver.c fixtures/scenes.c fixtures/far.c)
  target_compile_definitions(unwind_driver_static PRIVATE SCENES_LINKED)
  target_link_libraries(unwind_driver_static PRIVATE stackwatch_static -static)
  set_target_properties(unwind_driver_static PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${scenes_output})
endif()
if(SCENES_MUSL AND NOT STACKWATCH_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  stackwatch_read_sources(musl_sources base process symbolize unwind)
  list(APPEND musl_sources ${CMAKE_CURRENT_LIST_DIR}/driver.c ${scenes_source}/scenes.c
    ${scenes_source}/far.c)
  add_custom_command(OUTPUT ${scenes_output}/unwind_driver_musl VERBATIM
    COMMAND ${SCENES_MUSL} ${scenes_flags} -DSCENES_LINKED -O0 -Wl,--eh-frame-hdr
      -idirafter /usr/include -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
      ${musl_sources} -o ${scenes_output}/unwind_driver_musl
    DEPENDS ${musl_sources})
  add_custom_target(unwind_musl ALL DEPENDS ${scenes_output}/unwind_driver_musl)
endif()

stackwatch_fixture(unwind_cuts fixtures/cuts.c STANDALONE)
# With frame pointers, the kernel's callchain would go on where the copy ends.
target_compile_options(unwind_cuts PRIVATE -fomit-frame-pointer)
# Its probes would write to the pages that the scenes leave untouched.
target_compile_options(unwind_cuts PRIVATE -fno-stack-clash-protection)
stackwatch_script_test(unwind_cut_stacks cuts_test.py)
set_property(TEST unwind_cut_stacks PROPERTY LABELS nosanitize)

stackwatch_unit_test(unwind_interpreters_test interpreters_test.c)

if(SWI_HAVE_LIBUNWIND=1 IN_LIST STACKWATCH_FEATURES AND NOT STACKWATCH_SANITIZE)
  add_library(unwind_changed_libunwind MODULE ${scenes_source}/changed_libunwind.c)
  target_compile_definitions(unwind_changed_libunwind PRIVATE _GNU_SOURCE)
  target_link_libraries(unwind_changed_libunwind PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(unwind_changed_libunwind PROPERTIES C_VISIBILITY_PRESET default
    OUTPUT_NAME unwind-${STACKWATCH_ARCH} SUFFIX .so.8
    LIBRARY_OUTPUT_DIRECTORY ${scenes_output}/changed_libunwind)
  stackwatch_test_program(unwind_load_libunwind fixtures/load_libunwind.c)
  target_link_libraries(unwind_load_libunwind PRIVATE stackwatch_static)
  # As a program that samples has; an older libpthread makes calls of its own when it is loaded.
  target_link_options(unwind_load_libunwind PRIVATE LINKER:--no-as-needed -lpthread)
  set_target_properties(unwind_load_libunwind PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${scenes_output})
  stackwatch_script_test(unwind_versions versions_test.py ${STACKWATCH_TEST_PYTHON})
endif()
if(STACKWATCH_ARCH STREQUAL aarch64)
  stackwatch_fixture(unwind_sve fixtures/sve_aarch64.c)
  target_compile_options(unwind_sve PRIVATE -march=armv8.2-a+sve)
  stackwatch_script_test(unwind_sve_samples sve_test.py)
  set_property(TEST unwind_sve_samples PROPERTY LABELS nosanitize)
endif()
if(STACKWATCH_ARCH STREQUAL x86_64)
  stackwatch_unit_test(unwind_walk_test walk_x86_64_test.c)
  stackwatch_unit_test(unwind_stepping_test stepping_x86_64_test.c)
  add_dependencies(unwind_stepping_test unwind_scenes)
  foreach(level O2 O0)
    add_library(throws_${level} MODULE ${scenes_source}/throws.cc)
    target_compile_options(throws_${level} PRIVATE -${level} -fno-lto)
    set_target_properties(throws_${level} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${scenes_output})
    stackwatch_no_sanitizer(throws_${level})
    add_dependencies(unwind_stepping_test throws_${level})
  endforeach()
  # A sanitizer's own code would be stepped through, with its locks held.
  set_property(TEST unwind_stepping_test PROPERTY LABELS nosanitize)
endif()
