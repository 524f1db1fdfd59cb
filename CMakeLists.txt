cmake_minimum_required(VERSION 3.21)
project(Reagent VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Compiles and differentiates array programs written in ordinary C")

option(REAGENT_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(REAGENT_INSTALL "Add the rules to install and package" ${PROJECT_IS_TOP_LEVEL})
option(REAGENT_FORTRAN "Build the Fortran module, if there are a compiler and Python"
  ${PROJECT_IS_TOP_LEVEL})
option(REAGENT_MPI "Build libreagent_mpi, if there is an MPI" ${PROJECT_IS_TOP_LEVEL})
# A newer compiler's new warning must not stop a user's build.
set(strict OFF)
if("${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}" MATCHES "^(GNU 12|Clang 14)\\.")
  set(strict ${PROJECT_IS_TOP_LEVEL})
endif()
option(REAGENT_WERROR "Treat warnings as errors" ${strict})
set(REAGENT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(REAGENT_FUZZ_SECONDS "" CACHE STRING "With Clang: how long the fuzz target runs each fuzzer")

# The routines are useless unoptimised, so a project that includes this one and names no build type
# still gets them optimised.
if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})

add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow>"
  $<$<BOOL:${REAGENT_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
if(REAGENT_FUZZ_SECONDS)
  set(REAGENT_SANITIZE address,undefined)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(REAGENT_SANITIZE)
  add_compile_options(-fsanitize=${REAGENT_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  if(REAGENT_SANITIZE STREQUAL "thread")
    add_compile_options(-O0) # It runs only a few short tests, so the build is what takes the time.
  endif()
  add_compile_options(-Wno-error) # Instrumented code draws false warnings.
  add_link_options(-fsanitize=${REAGENT_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
set(system_libraries Threads::Threads ZLIB::ZLIB m ${CMAKE_DL_LIBS})

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE library_headers CONFIGURE_DEPENDS src/*.h)
add_custom_command(OUTPUT embedded.c WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${PROJECT_BINARY_DIR}/embedded.c -DVERSION=${PROJECT_VERSION}
          -P cmake/embed.cmake
  DEPENDS ${library_sources} ${library_headers} cmake/embed.cmake)
add_library(reagent_objects OBJECT ${library_sources} ${PROJECT_BINARY_DIR}/embedded.c)
target_include_directories(reagent_objects PRIVATE src include)
target_compile_options(reagent_objects PRIVATE -fno-strict-aliasing -fno-math-errno)
# abidiff reads the types of the public functions from their debugging information.
file(GLOB_RECURSE interface_sources src/trace/*.c src/array/*.c src/solvers/*.c)
set_property(SOURCE ${interface_sources} APPEND PROPERTY COMPILE_OPTIONS
  "$<$<CONFIG:Release>:-g;-fno-var-tracking>")
include(cmake/size.cmake)
if(REAGENT_SANITIZE) # Instrumented, these take longer to optimise than the tests take to run them.
  file(GLOB vector_sources src/runtime/simd/*.c)
  set_property(SOURCE ${interface_sources} ${vector_sources} APPEND PROPERTY COMPILE_OPTIONS -Og)
endif()

add_library(reagent_static STATIC $<TARGET_OBJECTS:reagent_objects>)
add_library(reagent_shared SHARED $<TARGET_OBJECTS:reagent_objects>)
foreach(library reagent_static reagent_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME reagent)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
target_link_libraries(reagent_static PUBLIC ${system_libraries})
target_link_libraries(reagent_shared PRIVATE ${system_libraries})
# The pool's threads and each thread's destructors run the library's code, so it is never unloaded.
target_link_options(reagent_shared PRIVATE LINKER:-z,nodelete)
target_link_options(reagent_shared PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/reagent.map)
set_target_properties(reagent_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(reagent ${cli_sources})
target_include_directories(reagent PRIVATE src)
target_compile_definitions(reagent PRIVATE REAGENT_VERSION="${PROJECT_VERSION}")
target_link_libraries(reagent PRIVATE reagent_static)

# libreagent_mpi is loaded by name, from the folder of the libraries.
set(CMAKE_INSTALL_DOCDIR share/doc/reagent CACHE PATH "Where the manual goes")
include(GNUInstallDirs)
set_target_properties(reagent_shared reagent PROPERTIES BUILD_RPATH $ORIGIN)
set_target_properties(reagent_shared PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(reagent PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})

add_library(Reagent::reagent ALIAS reagent_shared)
add_library(Reagent::static ALIAS reagent_static)
add_executable(Reagent::command ALIAS reagent)
set_target_properties(reagent_shared PROPERTIES EXPORT_NAME reagent)
set_target_properties(reagent_static PROPERTIES EXPORT_NAME static)
set_target_properties(reagent PROPERTIES EXPORT_NAME command)
include(cmake/ReagentAddProgram.cmake)
include(cmake/ReagentAddKernel.cmake)
if(REAGENT_INSTALL)
  include(cmake/install.cmake)
endif()

if(REAGENT_TESTS)
  enable_testing()
endif()

add_custom_target(reagent_core DEPENDS reagent reagent_shared reagent_static)
if(REAGENT_MPI)
  add_subdirectory(bindings/mpi)
endif()
if(TARGET reagent_mpi)
  add_dependencies(reagent_core reagent_mpi)
endif()

if(REAGENT_FORTRAN AND NOT REAGENT_SANITIZE)
  include(CheckLanguage)
  check_language(Fortran)
  find_package(Python3 3.10)
  if(CMAKE_Fortran_COMPILER AND Python3_FOUND)
    enable_language(Fortran)
    find_library(REAGENT_BACKTRACE libbacktrace.a HINTS ${CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES})
  endif()
  if(REAGENT_BACKTRACE)
    add_subdirectory(bindings/fortran)
  elseif(CMAKE_Fortran_COMPILER AND Python3_FOUND)
    message(WARNING "No Fortran module: set REAGENT_BACKTRACE to the path of GCC's libbacktrace.a")
  else()
    message(STATUS "No Fortran module: it needs a Fortran compiler and Python")
  endif()
endif()

# Each FOLDER/NAME.c is a user's program: it sees the public headers and the shared library alone.
# Its target is PREFIX_NAME, and it is built as FOLDER/NAME. Further arguments are libraries.
function(add_user_programs folder prefix)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_executable(${prefix}_${name} ${source})
    set_target_properties(${prefix}_${name} PROPERTIES
      OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${folder})
    target_link_libraries(${prefix}_${name} PRIVATE reagent_shared m Threads::Threads ${ARGN})
  endforeach()
endfunction()

if(REAGENT_TESTS)
  add_user_programs(examples example)
  add_subdirectory(examples)
  add_user_programs(bench bench)
  add_executable(bench_adl bench/adl/adl.c bench/adl/loops.c bench/adl/tasks.c)
  set_target_properties(bench_adl PROPERTIES OUTPUT_NAME adl RUNTIME_OUTPUT_DIRECTORY bench)
  target_link_libraries(bench_adl PRIVATE reagent_shared m)
  if(NOT CMAKE_CROSSCOMPILING) # The C loops that these race against get the compiler's best.
    set_source_files_properties(bench/adl/loops.c bench/neighbours.c PROPERTIES
      COMPILE_OPTIONS "-O3;-march=native;-fno-math-errno")
  endif()
  add_user_programs(tests/ship/users user)
  if(TARGET reagent_mpi)
    find_package(MPI QUIET COMPONENTS C)
    add_user_programs(examples/mpi mpi_example MPI::MPI_C)
    add_user_programs(bench/mpi mpi_bench MPI::MPI_C)
    target_compile_options(mpi_bench_ocean PRIVATE -O3 -march=native)
  endif()
  add_subdirectory(tests)
endif()
