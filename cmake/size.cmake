# What keeps the stripped library under 3 MB.
function(add_release_options options)
  file(GLOB_RECURSE sources ${ARGN})
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS "$<$<CONFIG:Release>:${options}>")
endfunction()

# This code builds IR or waits for another library, so its time is spent in what it calls.
add_release_options(-Os
  src/array/*.c src/bytecode/*.c src/compile/*.c src/cpu/prepare/*.c src/cpu/target/*.c
  src/cuda/compiler/*.c src/cuda/library/*.c src/cuda/ptx/*.c src/export/*.c src/import/*.c
  src/ir/toolkit/*.c src/lower/*.c src/pjrt/*.c src/prepare/*.c src/profile/*.c src/raise/*.c
  src/ranks/*.c src/solvers/*.c src/trace/api/ragged/*.c src/trace/api/transforms/*.c
  src/transform/*.c)
# Every eager call passes through this.
add_release_options(-O2 src/array/op.c)

# No user's code runs below the compiler's passes, and their errors are thrown by longjmp, so nothing
# unwinds them. A debugger takes their frames from -g.
set(passes
  src/bytecode/*.c src/cpu/*.c src/cuda/*.c src/export/*.c src/fuse/*.c src/import/*.c src/io/*.c
  src/ir/*.c src/kir/*.c src/lower/*.c src/opt/*.c src/pjrt/*.c src/prepare/*.c src/raise/*.c
  src/sparse/*.c src/text/*.c src/transform/*.c)
add_release_options("-fno-asynchronous-unwind-tables;-fno-unwind-tables" ${passes})

# Most of a pass runs once, from a cold cache, where padding and copied blocks only cost time.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  add_release_options(
    "-fno-align-functions;-fno-align-jumps;-fno-align-labels;-freorder-blocks-algorithm=simple;-fno-inline-functions"
    ${passes} src/trace/api/*.c src/trace/record/*.c)
endif()

# A shape has 264 bytes, and an eager call clears and copies several. GCC would do that with string
# instructions, which are slow to start on x86.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_release_options(-mstringop-strategy=libcall
    src/array/creation.c src/array/views.c src/ir/dims.c src/trace/api/index.c src/trace/api/op.c
    src/trace/api/reshape.c src/trace/call/run.c src/trace/object/*.c src/trace/record/view.c
    src/trace/storage/*.c)
endif()
