# Each tests/FOLDER/test_NAME.c is one cmocka program, FOLDER_NAME. It runs in the source tree's
# root, and is linked with the other C files of its folder and with tests/support.
add_subdirectory(cuda)
find_library(CMOCKA cmocka)
if(NOT CMOCKA)
  message(WARNING "cmocka is missing, so the tests are not built; scripts/setup installs it")
  add_test(NAME cmocka_is_missing COMMAND ${CMAKE_COMMAND} -E false)
  set_target_properties(bench_loading PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

# Optimising the tests' own code would take longer than running it.
if(REAGENT_SANITIZE)
  add_compile_options(-Og)
else()
  add_compile_options(-O1)
endif()

file(GLOB helper_sources CONFIGURE_DEPENDS */*.c)
list(FILTER helper_sources EXCLUDE REGEX "/(test|fuzz)_[^/]*$")
add_library(test_helpers STATIC ${helper_sources})
target_include_directories(test_helpers PUBLIC ${PROJECT_SOURCE_DIR}/src .)
target_compile_definitions(test_helpers PUBLIC BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_helpers PUBLIC reagent_static ${CMOCKA})

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(source ${test_sources})
  string(REGEX REPLACE "^(.*)/test_(.*)\\.c$" "\\1_\\2" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_helpers)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
endforeach()

# These keep cuda and pjrt under ASan too, for the code that moves arrays to and from a device.
set_property(TEST trace_basics trace_functions trace_views APPEND PROPERTY ENVIRONMENT REAGENT_TEST_ALL=1)

# These two use DLPack's own header, which the library does without.
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
foreach(name array_dlpack bench_loading)
  if(DLPACK_INCLUDE_DIR)
    target_include_directories(${name} SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
  else()
    message(WARNING "dlpack/dlpack.h is missing, so ${name} is not built")
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()

# These are the longest, so they start first.
set_tests_properties(ship_installed ship_export cli_conformance PROPERTIES COST 1)

# A few samples keep the inlined functions within their stated errors.
add_test(NAME cpu_math_error COMMAND bench_ulp 4)
add_test(NAME cpu_math_error_without_fma COMMAND bench_ulp 1)
set_tests_properties(cpu_math_error_without_fma PROPERTIES ENVIRONMENT REAGENT_ISA=sse2)

# With AVX2 most kernels never reach LLVM, so their tests run again with LLVM alone.
foreach(name cpu_fusion cpu_values)
  add_test(NAME ${name}_by_llvm COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name}_by_llvm PROPERTIES
    ENVIRONMENT "REAGENT_DIRECT_CODE=0;REAGENT_CACHE_MB=0")
endforeach()

# These programs check their own derivatives.
file(GLOB derivative_checks CONFIGURE_DEPENDS transform/checks/*.mlir)
add_test(NAME transform_checks COMMAND reagent check --no-cache ${derivative_checks})

# These check the ops that other tools print.
file(GLOB exported_checks CONFIGURE_DEPENDS text/checks/*.mlir)
foreach(backend cpu interp)
  add_test(NAME text_checks_${backend}
           COMMAND reagent check --no-cache --backend ${backend} ${exported_checks})
endforeach()

# These users' programs check their own results.
add_test(NAME example_demo COMMAND example_demo)
file(GLOB user_sources CONFIGURE_DEPENDS ship/users/*.c)
foreach(source ${user_sources})
  cmake_path(GET source STEM name)
  add_test(NAME user_${name} COMMAND user_${name})
endforeach()

# Each tests/FOLDER/fuzz_NAME.c is a libFuzzer target. It starts from tests/FOLDER/seeds, and uses
# fuzz_NAME.dict if there is one. Without libFuzzer it is only compiled.
file(GLOB fuzz_sources CONFIGURE_DEPENDS */fuzz_*.c)
add_custom_target(fuzz)
foreach(source ${fuzz_sources})
  cmake_path(GET source STEM name)
  cmake_path(GET source PARENT_PATH folder)
  if(NOT REAGENT_FUZZ_SECONDS)
    add_library(${name} OBJECT ${source})
    target_link_libraries(${name} PRIVATE test_helpers)
    continue()
  endif()
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_helpers -fsanitize=fuzzer)
  file(GLOB seeds ${folder}/seeds)
  file(GLOB dictionary ${folder}/${name}.dict)
  list(TRANSFORM dictionary PREPEND -dict=)
  add_custom_target(run_${name} USES_TERMINAL
    COMMAND ${CMAKE_COMMAND} -E make_directory ${name}.corpus
    COMMAND ${name} -max_total_time=${REAGENT_FUZZ_SECONDS} -timeout=10 ${dictionary}
            ${name}.corpus ${seeds})
  add_dependencies(fuzz run_${name})
endforeach()

# These pass 64-byte vectors between their own inlined functions, without AVX-512.
target_compile_options(runtime_wide_f32 PRIVATE -Wno-psabi)
target_compile_options(runtime_wide_f64 PRIVATE -Wno-psabi)

add_library(pjrt_stand_in MODULE pjrt/plugins/stand_in.c)
target_include_directories(pjrt_stand_in PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(pjrt_stand_in PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(pjrt_programs pjrt_stand_in reagent reagent_shared)
add_dependencies(pjrt_cluster pjrt_stand_in reagent)
add_dependencies(pjrt_exports reagent)
add_dependencies(pjrt_devices example_data_parallel example_sharded_stencil)
# A benchmark, which is here because it reaches below the public interface.
add_executable(pjrt_call_overhead pjrt/bench/call_overhead.c)
target_link_libraries(pjrt_call_overhead PRIVATE test_helpers)

# Users' MPI programs. tests/ranks/test_mpi.c builds them again for each MPI, and starts them.
if(TARGET reagent_mpi)
  add_user_programs(ranks/programs ranks_user MPI::MPI_C)
  add_dependencies(ranks_mpi reagent reagent_shared)
endif()
add_dependencies(test_helpers cuda_stand_in)
add_dependencies(cuda_toolkit cuda_generated cuda_own_code reagent)
add_dependencies(cuda_runtime reagent)
