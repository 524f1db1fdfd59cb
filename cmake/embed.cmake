# Writes OUTPUT, the C file behind src/compile/embedded.h. It runs as a script, in the source root.
file(GLOB_RECURSE sources RELATIVE ${CMAKE_SOURCE_DIR}/src src/*.c src/*.h)
set(texts "")
set(rows "")
set(digests ${VERSION})
foreach(source ${sources})
  file(SHA256 src/${source} digest)
  string(APPEND digests ${digest})
  if(source MATCHES "^(base|runtime|import/support)/")
    file(READ src/${source} text)
    string(LENGTH "${text}" length)
    string(APPEND texts "${text}")
    string(APPEND rows "    {\"${source}\", NULL, ${length}},\n")
  endif()
endforeach()
string(SHA256 fingerprint ${digests})

file(WRITE ${OUTPUT}.texts "${texts}")
set(ENV{SOURCE_DATE_EPOCH} 0) # The archive holds no time, so that builds can be repeated.
file(ARCHIVE_CREATE OUTPUT ${OUTPUT}.gz PATHS ${OUTPUT}.texts FORMAT raw COMPRESSION GZip)
file(SIZE ${OUTPUT}.gz size)

file(WRITE ${OUTPUT} "#include \"compile/embedded.h\"

__asm__(\".pushsection .rodata\\n.globl compile_packed_texts\\n.hidden compile_packed_texts\\n\"
        \"compile_packed_texts: .incbin \\\"${OUTPUT}.gz\\\"\\n.popsection\");
const size_t compile_packed_bytes = ${size};

const compile_source compile_packed_sources[] = {
${rows}    {0}};

const char compile_fingerprint[] = \"${fingerprint}\";
")
