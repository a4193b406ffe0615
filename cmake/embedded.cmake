# The emitters write self-contained source, so the library holds the text that they copy into it.
function(jumar_embed table header folder)
    set(arrays "")
    set(names "")
    foreach(file IN LISTS ARGN)
        set(path ${PROJECT_SOURCE_DIR}/runtime/${folder}/${file})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
        file(READ ${path} hex HEX)
        string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
        string(MAKE_C_IDENTIFIER ${file} name)
        string(APPEND arrays "static const char ${name}[] = {${bytes}0};\n")
        string(APPEND names "${name}, ")
    endforeach()
    set(source ${PROJECT_BINARY_DIR}/${table}.c)
    file(CONFIGURE OUTPUT ${source} @ONLY CONTENT
         "#include \"@header@\"\n@arrays@const char *const @table@[] = {@names@NULL};\n")
    set(JUMAR_SOURCES ${JUMAR_SOURCES} ${source} PARENT_SCOPE)
endfunction()

# In the order of jm_runtime_part.
jumar_embed(jm_cuda_runtime emit/cuda/emitter.h cuda
            launch.h scalar.cuh memory.cuh vector.cuh matrix.cuh bulk.cuh held.cuh irregular.cuh simd.cuh simt.cuh cores.cuh)
jumar_embed(jm_cce_helper_files emit/ascendc/emitter.h emitted scalar.h copy.h vector.h cube.h)
include_directories(runtime)
