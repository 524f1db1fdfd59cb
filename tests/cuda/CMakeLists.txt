# What needs no cmocka, and so can be built on any machine with a GPU.
add_subdirectory(stand_in)

# Each programs/NAME.c checks itself, on the stand-in here and on a real card in `make gpu-test`.
file(GLOB generator_sources ../support/generate*.c ../support/shrink.c ../support/random.c)
add_executable(cuda_generated programs/generated.c ${generator_sources})
add_executable(cuda_own_code programs/own_code.c)
add_executable(cuda_routines programs/routines.c)
set(stand_in ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
foreach(name cuda_generated cuda_own_code cuda_routines)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ..)
  target_link_libraries(${name} PRIVATE reagent_static)
  add_dependencies(${name} cuda_stand_in)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
    "LD_LIBRARY_PATH=${stand_in};REAGENT_CUDA_PATH=${stand_in};XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache")
endforeach()
