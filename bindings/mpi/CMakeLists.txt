# libreagent_mpi, for the MPI whose mpicc is on the PATH or in MPI_C_COMPILER. It needs nothing else
# of Reagent, so this folder can also be built alone, for another MPI.
cmake_minimum_required(VERSION 3.21)
project(ReagentMPI LANGUAGES C)
include(GNUInstallDirs)

find_package(MPI 3.0 QUIET COMPONENTS C)
if(NOT MPI_FOUND)
  message(STATUS "No libreagent_mpi: it needs MPI 3.0 or later")
  return()
endif()

add_library(reagent_mpi SHARED channel.c exchange.c messages.c)
target_include_directories(reagent_mpi PRIVATE ../../src)
target_link_libraries(reagent_mpi PRIVATE MPI::MPI_C)
# MPI_Finalize calls back into it, so it is never unloaded.
target_link_options(reagent_mpi PRIVATE LINKER:-z,nodelete)
target_compile_options(reagent_mpi PRIVATE -O2)
set_target_properties(reagent_mpi PROPERTIES SOVERSION 1 C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR} INSTALL_RPATH_USE_LINK_PATH ON)
if(PROJECT_IS_TOP_LEVEL OR REAGENT_INSTALL)
  install(TARGETS reagent_mpi)
endif()
if(TARGET reagent_installable)
  add_dependencies(reagent_installable reagent_mpi)
endif()
