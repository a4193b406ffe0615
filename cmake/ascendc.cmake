# The headers that Ascend C includes. Nothing here compiles them, so the library needs no C++ compiler.
if(SKBUILD)
    set(where DESTINATION jumar/include COMPONENT python)
    install(FILES include/jumar.h include/jumar_ascendc.h ${where})
    install(DIRECTORY runtime/ascendc/ ${where})
else()
    install(FILES include/jumar_ascendc.h TYPE INCLUDE)
    install(DIRECTORY runtime/ascendc/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/jumar/ascendc)
endif()
