# The tile library's kernels, built once for each instruction set. src/tile/isa.c chooses at run time.
file(GLOB tile_kernels CONFIGURE_DEPENDS src/tile/kernels/*.c)

function(add_tile_library isa vector_bytes)
    add_library(jumar_tile_${isa} OBJECT ${tile_kernels})
    target_compile_definitions(jumar_tile_${isa} PRIVATE JM_ISA=${isa} JM_VECTOR_BYTES=${vector_bytes})
    target_compile_options(jumar_tile_${isa} PRIVATE ${ARGN})
    if(JUMAR_SANITIZE) # Line numbers are enough, and tracking variables through the inlined code is slow.
        target_compile_options(jumar_tile_${isa} PRIVATE -g1)
    endif()
    list(APPEND JUMAR_SOURCES $<TARGET_OBJECTS:jumar_tile_${isa}>)
    set(JUMAR_SOURCES ${JUMAR_SOURCES} PARENT_SCOPE)
endfunction()

add_tile_library(portable 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    add_tile_library(avx2 32 -mavx2 -mfma -mf16c)
    add_tile_library(avx512 64 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
    set_property(SOURCE src/tile/isa.c APPEND PROPERTY COMPILE_DEFINITIONS JM_HAS_X86_KERNELS)
    # The intrinsics' header is slow to read, so these read it once. The linter sees the portable build.
    set_target_properties(jumar_tile_avx2 jumar_tile_avx512 PROPERTIES
        UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
endif()
