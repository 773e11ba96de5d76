include(CMakePackageConfigHelpers)

# Always `lib`, since the program finds the rest by its own place.
set(package lib/cmake/boxwright)
set(search_path $ORIGIN/../lib/boxwright/lib $ORIGIN/../lib ${TORCH_INSTALL_PREFIX}/lib)
if(BOXWRIGHT_CUDA)
  cmake_path(GET NCCL_LIBRARY PARENT_PATH nccl_folder)
  list(APPEND search_path ${nccl_folder} ${CUDA_TOOLKIT_ROOT_DIR}/lib64)
endif()
# A path that changed on installing would be padded with empty entries, which mean the current folder.
set_target_properties(boxwright boxwright_base boxwright_library PROPERTIES INSTALL_RPATH "${search_path}"
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS boxwright DESTINATION bin)
install(TARGETS boxwright_base boxwright_library EXPORT boxwright-targets LIBRARY DESTINATION lib
        INCLUDES DESTINATION include/boxwright)
install(DIRECTORY ../src/ DESTINATION include/boxwright FILES_MATCHING PATTERN *.h)
install(EXPORT boxwright-targets NAMESPACE boxwright:: DESTINATION ${package})
write_basic_package_version_file(boxwright-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES boxwright-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/boxwright-config-version.cmake
        DESTINATION ${package})

install(DIRECTORY ../docs ../examples DESTINATION share/doc/boxwright)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION share/doc/boxwright)
install(CODE "execute_process(COMMAND \"$<TARGET_FILE:boxwright>\" completion COMMAND_ERROR_IS_FATAL ANY
                              OUTPUT_FILE \"${CMAKE_CURRENT_BINARY_DIR}/completion\")")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/completion DESTINATION share/bash-completion/completions
        RENAME boxwright)

# Links to the programs that the build found. See core/companions.h.
set(companions ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/boxwright)
file(MAKE_DIRECTORY ${companions})
find_program(BOXWRIGHT_FFMPEG ffmpeg DOC "The program that decodes video")
if(BOXWRIGHT_FFMPEG)
  file(CREATE_LINK ${BOXWRIGHT_FFMPEG} ${companions}/ffmpeg SYMBOLIC)
endif()
if(BOXWRIGHT_MPI)
  file(CREATE_LINK ${MPIEXEC_EXECUTABLE} ${companions}/mpirun SYMBOLIC)
endif()
install(DIRECTORY ${companions} DESTINATION lib)
