# Installing, and the .deb.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Reagent)

add_custom_target(reagent_installable)
add_dependencies(reagent_installable reagent reagent_shared reagent_static)
install(TARGETS reagent reagent_shared reagent_static EXPORT ReagentTargets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/reagent TYPE INCLUDE)
install(DIRECTORY docs/ TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)

install(EXPORT ReagentTargets NAMESPACE Reagent:: DESTINATION ${package_folder})
write_basic_package_version_file(ReagentConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/ReagentConfig.cmake cmake/ReagentAddProgram.cmake cmake/ReagentAddKernel.cmake
  ${PROJECT_BINARY_DIR}/ReagentConfigVersion.cmake DESTINATION ${package_folder})

# The file finds the headers from its own place, so that the prefix may change after configuring.
file(RELATIVE_PATH headers_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/reagent.pc.in reagent.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/reagent.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET reagent POST_BUILD BYPRODUCTS reagent.1
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/generate-man $<TARGET_FILE:reagent> > reagent.1)
  install(FILES ${PROJECT_BINARY_DIR}/reagent.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_PACKAGE_NAME reagent)
set(CPACK_PACKAGE_CONTACT "The Reagent authors")
set(CPACK_PACKAGE_DESCRIPTION "\
Reagent traces C array code to StableHLO, optimises and differentiates it,
and runs it as fused native code or through XLA. This package holds the
libraries, their headers and the reagent command.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.34), zlib1g, libllvm19 | libllvm20 | libllvm21")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libopenblas0, libsuperlu7 | libsuperlu6 | libsuperlu5, gcc | c-compiler")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
