# One file stands in for the driver and for each library. A program finds it in this folder, through
# LD_LIBRARY_PATH. It is optimised and never instrumented, since every kernel runs in it.
file(GLOB sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/src/base/*.c)
add_library(cuda_stand_in MODULE ${sources})
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
target_include_directories(cuda_stand_in PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(cuda_stand_in PRIVATE -O2 -fno-sanitize=all -frounding-math)
target_link_options(cuda_stand_in PRIVATE -fno-sanitize=all LINKER:-Bsymbolic,--no-undefined,-soname,libcuda.so.1)
target_link_libraries(cuda_stand_in PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})
foreach(name cublas.so.13 cufft.so.12 cusolver.so.12 cudnn.so.9)
  file(CREATE_LINK libcuda.so.1 ${CMAKE_CURRENT_BINARY_DIR}/lib${name} SYMBOLIC)
endforeach()
