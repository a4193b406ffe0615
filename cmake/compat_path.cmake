# A .pth file appends the compatibility packages to Python's path. Such files are read in the order of
# their names, so this one comes after those of other editable installs, such as a real tilelang.
if(SKBUILD)
    set(compat_path jumar/compat)
    if(SKBUILD_STATE STREQUAL "editable")
        set(compat_path ${PROJECT_SOURCE_DIR}/python/jumar/compat)
    endif()
    file(WRITE ${PROJECT_BINARY_DIR}/zz_jumar_compat.pth "${compat_path}\n")
    install(FILES ${PROJECT_BINARY_DIR}/zz_jumar_compat.pth DESTINATION . COMPONENT python)
endif()
