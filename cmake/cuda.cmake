# The CUDA emitter writes self-contained source, so the library holds runtime/cuda as strings.
# The order is that of jm_runtime_part.
set(cuda_parts launch.h scalar.cuh memory.cuh vector.cuh matrix.cuh irregular.cuh simd.cuh simt.cuh cores.cuh)

set(arrays "")
set(names "")
foreach(file IN LISTS cuda_parts)
    set(path ${PROJECT_SOURCE_DIR}/runtime/cuda/${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(MAKE_C_IDENTIFIER ${file} name)
    string(APPEND arrays "static const char ${name}[] = {${bytes}0};\n")
    string(APPEND names "${name}, ")
endforeach()

set(embedded ${PROJECT_BINARY_DIR}/cuda_runtime.c)
file(CONFIGURE OUTPUT ${embedded} @ONLY CONTENT
     "#include \"emit/cuda/emitter.h\"\n@arrays@const char *const jm_cuda_runtime[] = {@names@};\n")
list(APPEND JUMAR_SOURCES ${embedded})
include_directories(runtime)
