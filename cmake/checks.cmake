# The checks of folder order, signal safety and purity, which are part of the default build.

set(scripts ${PROJECT_SOURCE_DIR}/scripts)
set(rules ${PROJECT_SOURCE_DIR}/cmake/signal-safety.txt)
set(purity ${PROJECT_SOURCE_DIR}/cmake/purity.txt)
set(objects $<TARGET_OBJECTS:stackwatch_objects>)

# Instrumented objects call the sanitizer's runtime everywhere.
if(NOT STACKWATCH_SANITIZE)
  set(check_safety COMMAND ${scripts}/check-signal-safety ${rules} ${CMAKE_NM} "${objects}"
    COMMAND ${scripts}/check-purity ${purity} ${CMAKE_NM} ${CMAKE_OBJDUMP} "${objects}")
endif()

add_custom_command(OUTPUT checks.stamp
  COMMAND ${scripts}/check-folder-order ${PROJECT_SOURCE_DIR} ${STACKWATCH_FOLDERS}
  ${check_safety}
  COMMAND ${CMAKE_COMMAND} -E touch checks.stamp
  DEPENDS stackwatch_static ${rules} ${scripts}/check-folder-order ${scripts}/check-signal-safety
    ${purity} ${scripts}/check-purity
  COMMENT "Checking folder order, signal safety and purity"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(stackwatch_checks ALL DEPENDS checks.stamp)
