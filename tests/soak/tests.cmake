# Built with the tests so that it keeps compiling; ./dev soak runs it.
stackwatch_fixture(soak_load load.cc)
add_dependencies(soak_load api_early api_later)
