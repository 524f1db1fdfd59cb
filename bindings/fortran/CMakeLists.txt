# The Fortran module, which is written from the C headers at build time.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/reagent/*.h)
set(generator ${PROJECT_SOURCE_DIR}/scripts/generate_fortran.py)
add_custom_command(OUTPUT reagent.f90
  COMMAND Python3::Interpreter -B ${generator} ${CMAKE_CURRENT_SOURCE_DIR}/reagent.f90.in reagent.f90
  DEPENDS reagent.f90.in ${generator} ${PROJECT_SOURCE_DIR}/scripts/headers.py ${headers})

add_library(reagent_fortran STATIC reagent.f90 arrays.c)
add_library(Reagent::fortran ALIAS reagent_fortran)
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
set_target_properties(reagent_fortran PROPERTIES
  EXPORT_NAME fortran Fortran_MODULE_DIRECTORY ${modules})
target_include_directories(reagent_fortran PUBLIC $<BUILD_INTERFACE:${modules}>)
target_link_libraries(reagent_fortran PUBLIC reagent_shared)
# The wrappers only pass values on: optimising their thousands of lines would cost much for nothing.
target_compile_options(reagent_fortran PRIVATE $<$<COMPILE_LANGUAGE:Fortran>:-O0>)

# The layout of an array's descriptor is the Fortran compiler's, whichever compiles the C.
find_file(REAGENT_DESCRIPTOR_HEADER ISO_Fortran_binding.h REQUIRED
  HINTS ${CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES} PATH_SUFFIXES include)
configure_file(${REAGENT_DESCRIPTOR_HEADER} descriptor/ISO_Fortran_binding.h COPYONLY)
target_include_directories(reagent_fortran SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/descriptor)

if(REAGENT_INSTALL)
  add_dependencies(reagent_installable reagent_fortran)
  set(installed ${CMAKE_INSTALL_INCLUDEDIR}/reagent/fortran)
  install(TARGETS reagent_fortran EXPORT ReagentTargets INCLUDES DESTINATION ${installed})
  install(FILES ${modules}/reagent.mod ${CMAKE_CURRENT_BINARY_DIR}/reagent.f90
    DESTINATION ${installed})
  configure_file(reagent-fortran.pc.in reagent-fortran.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/reagent-fortran.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(REAGENT_TESTS)
  foreach(source examples/fortran/heat.f90 tests/ship/test_module.f90)
    cmake_path(GET source STEM name)
    add_executable(fortran_${name} ${PROJECT_SOURCE_DIR}/${source})
    target_link_libraries(fortran_${name} PRIVATE reagent_fortran)
    add_test(NAME fortran_${name} COMMAND fortran_${name})
  endforeach()
endif()
