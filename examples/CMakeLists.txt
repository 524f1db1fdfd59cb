# The examples that have a folder of their own.
add_executable(example_plankton plankton/plankton.c)
set_target_properties(example_plankton PROPERTIES OUTPUT_NAME plankton)
target_compile_definitions(example_plankton PRIVATE
  MODEL_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/plankton/npzd.f90")
target_link_libraries(example_plankton PRIVATE reagent_shared m)

# The others need stb for images, and PCRE2 for the tokeniser.
find_library(STB stb)
find_library(PCRE2 pcre2-8)
find_path(STB_INCLUDE stb/stb_image.h)
if(NOT STB OR NOT STB_INCLUDE OR NOT PCRE2)
  message(STATUS "Leaving out the examples that need stb and PCRE2")
  return()
endif()

add_library(examples_common STATIC common/common.c common/tokenizer.c)
target_include_directories(examples_common SYSTEM PUBLIC ${STB_INCLUDE})
target_compile_definitions(examples_common PUBLIC EXAMPLES_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(examples_common PUBLIC reagent_shared m ${STB} ${PCRE2})

foreach(name ocean radio particles arm aquifer gpt2 resnet)
  add_executable(example_${name} ${name}/${name}.c)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE examples_common)
endforeach()

add_executable(example_test_tokenizer common/test_tokenizer.c)
set_target_properties(example_test_tokenizer PROPERTIES OUTPUT_NAME test_tokenizer)
target_link_libraries(example_test_tokenizer PRIVATE examples_common)

foreach(name chat test_chat)
  add_executable(example_${name} chat/${name}.c chat/smollm.c)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE examples_common)
endforeach()
