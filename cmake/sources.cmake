# Reads the lists of sources that CMake shares with GN.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  set(STACKWATCH_ARCH x86_64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(STACKWATCH_ARCH aarch64)
else()
  message(FATAL_ERROR "stackwatch runs on x86_64 and aarch64, not on '${CMAKE_SYSTEM_PROCESSOR}'")
endif()

# Sets `out` to the files that the sources.txt of each given folder lists.
function(stackwatch_read_sources out)
  set(all "")
  foreach(folder ${ARGN})
    set(list ${PROJECT_SOURCE_DIR}/${folder}/sources.txt)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
    file(STRINGS ${list} names REGEX .)
    list(TRANSFORM names REPLACE "@ARCH@" ${STACKWATCH_ARCH})
    list(TRANSFORM names PREPEND ${PROJECT_SOURCE_DIR}/${folder}/)
    list(APPEND all ${names})
  endforeach()
  set(${out} ${all} PARENT_SCOPE)
endfunction()

# The library's folders, each of which may use only those before it.
file(STRINGS ${PROJECT_SOURCE_DIR}/cmake/folders.txt STACKWATCH_FOLDERS)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cmake/folders.txt cmake/version.txt)
