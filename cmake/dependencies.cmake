# Finds the dependencies. Each is tried with the compiler, not looked for on disk, so that a musl
# or cross toolchain is never handed the build machine's libraries.

include(CheckCSourceCompiles)

# Sets `found` if `header` compiles, and `name` is a function that links from `library` or, without
# a library, a type.
function(stackwatch_try found header library name)
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_REQUIRED_LIBRARIES ${library})
  set(body "return !sizeof(${name});")
  if(library)
    set(body "void *volatile address = (void *)${name}; return !address;")
  endif()
  string(MAKE_C_IDENTIFIER STACKWATCH_FOUND_${header} cached)
  check_c_source_compiles("#include <${header}>\nint main(void) { ${body} }" ${cached})
  set(${found} "${${cached}}" PARENT_SCOPE)
  if(NOT ${cached})
    unset(${cached} CACHE) # look again next time: it may have been installed
  endif()
endfunction()

set(STACKWATCH_FEATURES "")
# Before 2.34, glibc keeps threads, timers and dlopen in libraries of their own.
set(STACKWATCH_LIBC_PARTS pthread rt ${CMAKE_DL_LIBS})
set(STACKWATCH_LIBRARIES ${STACKWATCH_LIBC_PARTS})

# Adds the option STACKWATCH_WITH_<name>, and SWI_HAVE_<name> if the dependency is used. The first
# of `headers` that works counts. A further argument is advice for when none does.
function(stackwatch_optional name package headers library probe)
  set(option STACKWATCH_WITH_${name})
  set(${option} AUTO CACHE STRING "Use ${package}: AUTO, ON or OFF")
  set_property(CACHE ${option} PROPERTY STRINGS AUTO ON OFF)
  if(NOT ${option})
    return()
  endif()
  foreach(header ${headers})
    stackwatch_try(found ${header} "${library}" ${probe})
    if(found)
      break()
    endif()
  endforeach()
  list(JOIN headers "> or <" header)
  if(found)
    set(STACKWATCH_FEATURES ${STACKWATCH_FEATURES} SWI_HAVE_${name}=1 PARENT_SCOPE)
    set(STACKWATCH_LIBRARIES ${library} ${STACKWATCH_LIBRARIES} PARENT_SCOPE)
  elseif(${option} STREQUAL "AUTO")
    message(STATUS "stackwatch: building without ${package}; see docs/dependencies.md. ${ARGN}")
  else()
    message(FATAL_ERROR "${option} is on, but <${header}> or its library is missing: "
      "install ${package}, or pass -D${option}=OFF. ${ARGN}")
  endif()
endfunction()

# libunwind is loaded at run time and never linked: its _Unwind_* would replace the host's.
stackwatch_optional(LIBUNWIND libunwind-dev libunwind.h "" unw_accessors_t
  "LLVM's libunwind, which comes with libc++-dev, will not do: it cannot unwind a copy of a stack.")
stackwatch_optional(LZ4 liblz4-dev lz4.h lz4 LZ4_versionNumber)
stackwatch_optional(LZMA liblzma-dev lzma.h lzma lzma_version_number)
stackwatch_optional(DEMANGLER libiberty-dev "libiberty/demangle.h;demangle.h" iberty
  cplus_demangle_v3_callback)

# The shared library takes these in, with their names hidden, where their archives allow it. Loaded
# beside it they would slow the start of every program, and a plugin that brings a newer liblz4.so.1
# of its own would be given the system's.
option(STACKWATCH_EMBED_COMPRESSORS "Link lz4 and liblzma into libstackwatch.so" ON)
set(STACKWATCH_SHARED_LIBRARIES ${STACKWATCH_LIBRARIES})
function(stackwatch_embed library function)
  if(NOT STACKWATCH_EMBED_COMPRESSORS OR NOT library IN_LIST STACKWATCH_LIBRARIES)
    return()
  endif()
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_REQUIRED_FLAGS -fPIC)
  set(CMAKE_REQUIRED_LINK_OPTIONS -shared LINKER:--exclude-libs,ALL,-z,text)
  set(CMAKE_REQUIRED_LIBRARIES -l:lib${library}.a)
  check_c_source_compiles("#include <${library}.h>\nvoid *address = (void *)${function};"
    STACKWATCH_EMBEDS_${library})
  if(STACKWATCH_EMBEDS_${library})
    list(TRANSFORM STACKWATCH_SHARED_LIBRARIES REPLACE "^${library}$" -l:lib${library}.a)
    set(STACKWATCH_SHARED_LIBRARIES ${STACKWATCH_SHARED_LIBRARIES} PARENT_SCOPE)
  else()
    message(STATUS "stackwatch: no lib${library}.a that a shared library can take in, so "
      "lib${library}.so is linked; see docs/dependencies.md")
  endif()
endfunction()
stackwatch_embed(lz4 LZ4_decompress_safe)
stackwatch_embed(lzma lzma_stream_decoder)

function(stackwatch_command_needs package header library function)
  stackwatch_try(found ${header} ${library} ${function})
  if(NOT found)
    message(FATAL_ERROR "The stackwatch command needs <${header}> and lib${library}: install "
      "${package}, or pass -DSTACKWATCH_COMMAND=OFF to build the library alone")
  endif()
endfunction()

# None of these is linked: see process/lazy_library.h.
if(STACKWATCH_COMMAND)
  stackwatch_command_needs(libdw-dev elfutils/libdwfl.h dw dwfl_begin)
  stackwatch_command_needs(libelf-dev libelf.h elf elf_version)
  stackwatch_command_needs(libzstd-dev zstd.h zstd ZSTD_versionNumber)
  stackwatch_command_needs(zlib1g-dev zlib.h z zlibVersion)
  stackwatch_command_needs(libsqlite3-dev sqlite3.h sqlite3 sqlite3_libversion)
endif()
