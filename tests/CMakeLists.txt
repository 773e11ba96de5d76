find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
if(NOT BOXWRIGHT_ONNX)
  list(FILTER unit_sources EXCLUDE REGEX export_test)
endif()
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE boxwright_library GTest::gtest rapidcheck hwy::hwy)
add_test(NAME unit_tests COMMAND unit_tests)

# Runs a network on tensors from a file, for the comparisons with timm.
add_executable(network_probe network_probe.cpp)
target_link_libraries(network_probe PRIVATE boxwright_library)

# Decodes an image, for the comparison with Pillow.
add_executable(image_probe image_probe.cpp)
target_link_libraries(image_probe PRIVATE boxwright_base)

foreach(program unit_tests network_probe)
  boxwright_uses_torch(${program})
endforeach()
