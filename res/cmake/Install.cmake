# What `cmake --install` and CPack deliver.

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/CircleShaper)

set_target_properties(shaper_compiler PROPERTIES EXPORT_NAME circle_shaper)
install(TARGETS circle-shaper shaper_compiler shaper_importers shaper_exporters shaper_passes shaper_ir
        EXPORT CircleShaperTargets)
install(EXPORT CircleShaperTargets NAMESPACE CircleShaper:: DESTINATION ${package_dir})
install(DIRECTORY compiler/include/ TYPE INCLUDE)

# The names would hide ONE's own tools, so they come only with the option or as a component.
set(unless_asked EXCLUDE_FROM_ALL)
if(SHAPER_INSTALL_ONE_NAMES)
  set(unless_asked "")
endif()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/one_names)
foreach(name circle2circle tflite2circle circle-resizer)
  file(CREATE_LINK circle-shaper ${PROJECT_BINARY_DIR}/one_names/${name} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/one_names/${name} TYPE BIN COMPONENT one_names ${unless_asked})
endforeach()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(CircleShaperConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES res/cmake/CircleShaperConfig.cmake res/cmake/CircleShaperAddModel.cmake
              ${PROJECT_BINARY_DIR}/CircleShaperConfigVersion.cmake
        DESTINATION ${package_dir})

install(FILES res/circle-shaper.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES res/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME circle-shaper)
install(DIRECTORY res/parts DESTINATION ${CMAKE_INSTALL_DATADIR}/circle-shaper)
install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/circle-shaper)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/circle-shaper)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_NAME circle-shaper)
  set(CPACK_PACKAGE_CONTACT "The circle-shaper maintainers")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # Only programs that link the library need it.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS zlib1g-dev)
  include(CPack)
endif()
