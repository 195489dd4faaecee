# Another project, which fetches stackwatch from STACKWATCH_URL or else finds an installed one.
cmake_minimum_required(VERSION 3.16)
project(app C)

if(STACKWATCH_URL)
  include(FetchContent)
  FetchContent_Declare(stackwatch GIT_REPOSITORY ${STACKWATCH_URL} GIT_TAG main)
  FetchContent_MakeAvailable(stackwatch)
else()
  find_package(stackwatch 0.1 REQUIRED)
endif()

add_executable(with_shared consumer.c)
target_link_libraries(with_shared PRIVATE stackwatch::stackwatch pthread)
add_executable(with_static consumer.c)
target_link_libraries(with_static PRIVATE stackwatch::static)
