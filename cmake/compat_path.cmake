# A .pth file appends the compatibility packages to Python's path. Such files are read in the order of
# their names, so this one comes after those of other editable installs, such as a real tilelang.
if(SKBUILD)
    set(compat_path jumar/compat)
    if(SKBUILD_STATE STREQUAL "editable")
        set(compat_path ${PROJECT_SOURCE_DIR}/python/jumar/compat)
        # pytest wants to rewrite each module that comes with a plugin, and would warn in every run that
        # the editable install's import hook is loaded already.
        string(APPEND compat_path "\nimport sys; [setattr(module, '__doc__', 'PYTEST_DONT_REWRITE') "
               "for name, module in list(sys.modules.items()) if 'editable' in name and 'jumar' in name]")
    endif()
    file(WRITE ${PROJECT_BINARY_DIR}/zz_jumar_compat.pth "${compat_path}\n")
    install(FILES ${PROJECT_BINARY_DIR}/zz_jumar_compat.pth DESTINATION . COMPONENT python)
endif()
