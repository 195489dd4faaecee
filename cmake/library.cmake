# libstackwatch, shared and static, from one set of objects.

stackwatch_read_sources(library_sources ${STACKWATCH_FOLDERS})
add_library(stackwatch_objects OBJECT ${library_sources})
stackwatch_runs_in_host(stackwatch_objects)
target_compile_definitions(stackwatch_objects PRIVATE ${STACKWATCH_FEATURES})

add_library(stackwatch_static STATIC $<TARGET_OBJECTS:stackwatch_objects>)
add_library(stackwatch_shared SHARED $<TARGET_OBJECTS:stackwatch_objects>)
foreach(library stackwatch_static stackwatch_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME stackwatch
    ARCHIVE_OUTPUT_DIRECTORY ${STACKWATCH_LIBDIR} LIBRARY_OUTPUT_DIRECTORY ${STACKWATCH_LIBDIR})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_definitions(${library} INTERFACE "$<BUILD_INTERFACE:${STACKWATCH_FEATURES}>")
endforeach()
target_link_libraries(stackwatch_static INTERFACE ${STACKWATCH_LIBRARIES})
target_link_libraries(stackwatch_shared PRIVATE ${STACKWATCH_SHARED_LIBRARIES})

set(version_script ${PROJECT_SOURCE_DIR}/cmake/stackwatch.map)
target_link_options(stackwatch_shared PRIVATE ${STACKWATCH_SHARED_LINK_OPTIONS}
  LINKER:--version-script=${version_script})
set_target_properties(stackwatch_shared PROPERTIES LINK_DEPENDS ${version_script}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

add_library(stackwatch::stackwatch ALIAS stackwatch_shared)
add_library(stackwatch::static ALIAS stackwatch_static)
