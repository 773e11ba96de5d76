# A set of objects for each folder, which uses only those above it in this file.
function(boxwright_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE;EXCLUDE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  list(REMOVE_ITEM sources ${arg_EXCLUDE})
  add_library(boxwright_${folder} OBJECT ${sources})
  target_include_directories(boxwright_${folder} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(boxwright_${folder} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(READ report/page/style.css PAGE_STYLE)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page/style.css)
configure_file(report/page/page_style.h.in ${generated}/page_style.h @ONLY)
add_library(boxwright_generated OBJECT data/formats/tensorflow.proto report/tensorboard.proto
            tfod/pipeline.proto weights/bundle.proto)
protobuf_generate(TARGET boxwright_generated APPEND_PATH PROTOC_OUT_DIR ${generated})
target_include_directories(boxwright_generated SYSTEM PUBLIC ${generated})
target_link_libraries(boxwright_generated PUBLIC protobuf::libprotobuf)
target_compile_options(boxwright_generated PRIVATE -w)

boxwright_folder(core PUBLIC Threads::Threads nlohmann_json::nlohmann_json
                  PRIVATE ${UTF8PROC_LIBRARY} ${XXHASH_LIBRARY})
target_include_directories(boxwright_core SYSTEM PRIVATE ${UTF8PROC_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
boxwright_folder(config PUBLIC boxwright_core PRIVATE yaml-cpp::yaml-cpp)
boxwright_folder(data PUBLIC boxwright_config opencv_core opencv_imgproc opencv_imgcodecs
                  PRIVATE absl::crc32c absl::flat_hash_map absl::strings boxwright_generated pugixml::pugixml simdjson::simdjson
                          yaml-cpp::yaml-cpp
                  EXCLUDE data/unpack.cpp data/unpack_absent.cpp)
if(BOXWRIGHT_ARCHIVE)
  find_package(LibArchive REQUIRED)
  target_sources(boxwright_data PRIVATE data/unpack.cpp)
  target_link_libraries(boxwright_data PRIVATE LibArchive::LibArchive)
else()
  target_sources(boxwright_data PRIVATE data/unpack_absent.cpp)
endif()
boxwright_folder(metrics PUBLIC boxwright_data PRIVATE hwy::hwy_contrib)
boxwright_folder(printing PUBLIC boxwright_metrics)
boxwright_folder(front PUBLIC boxwright_printing PRIVATE absl::strings CLI11::CLI11 ${CMAKE_DL_LIBS}
                  EXCLUDE front/main.cpp)
set_source_files_properties(front/arguments.cpp PROPERTIES COMPILE_DEFINITIONS
                            BOXWRIGHT_VERSION="${PROJECT_VERSION}")
set_source_files_properties(front/model_commands.cpp PROPERTIES COMPILE_DEFINITIONS
                            BOXWRIGHT_LIBRARY="libboxwright.so")
set(common_headers <algorithm> <filesystem> <format> <fstream> <functional> <map> <ranges>
                   <opencv2/core.hpp>)
target_precompile_headers(boxwright_data PRIVATE ${common_headers})

# The vector kernels see no LibTorch: each is compiled once for every instruction set.
file(GLOB kernel_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ops/cpu/simd/*.cpp)
add_library(boxwright_simd OBJECT ${kernel_sources})
target_include_directories(boxwright_simd PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(boxwright_simd PRIVATE hwy::hwy)
target_compile_options(boxwright_simd PRIVATE -fno-strict-aliasing)
# Left out: sets that add nothing that the kernels use, and those without a fixed vector length.
target_compile_definitions(
  boxwright_simd
  PRIVATE "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX10_2|HWY_ALL_SVE|HWY_RVV)")

add_library(boxwright_torch OBJECT ops/precompiled.cpp)
# PyTorch's wheel exports a std::filesystem whose remove_all crashes, so the real one comes first.
target_link_libraries(boxwright_torch PUBLIC stdc++ torch OpenMP::OpenMP_CXX opencv_core)
target_precompile_headers(boxwright_torch PRIVATE ${common_headers} <ATen/ATen.h>)

boxwright_folder(device PUBLIC boxwright_core boxwright_torch
                  EXCLUDE device/cuda.cpp device/cuda_absent.cpp)
boxwright_folder(comm PUBLIC boxwright_device
                  EXCLUDE comm/mpi.cpp comm/mpi_absent.cpp comm/nccl.cpp comm/nccl_absent.cpp)
if(BOXWRIGHT_MPI)
  find_package(MPI REQUIRED COMPONENTS C)
  target_sources(boxwright_comm PRIVATE comm/mpi.cpp)
  target_link_libraries(boxwright_comm PRIVATE MPI::MPI_C)
  set_source_files_properties(comm/mpi.cpp PROPERTIES COMPILE_DEFINITIONS OMPI_SKIP_MPICXX)
else()
  target_sources(boxwright_comm PRIVATE comm/mpi_absent.cpp)
endif()

# Without CUDA the GPU's kernels are plain C++, so that their tests still run.
file(GLOB cuda_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ops/cuda/kernels/*.cu)
add_library(boxwright_cuda_kernels OBJECT ${cuda_sources})
target_include_directories(boxwright_cuda_kernels PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(boxwright_cuda_kernels SYSTEM PRIVATE
                           $<TARGET_PROPERTY:c10,INTERFACE_INCLUDE_DIRECTORIES>)
if(BOXWRIGHT_CUDA)
  if(NOT TARGET torch_cuda)
    message(FATAL_ERROR "BOXWRIGHT_CUDA needs a CUDA build of LibTorch. Point Torch_ROOT at one.")
  endif()
  find_library(NCCL_LIBRARY nccl HINTS ${NCCL_ROOT}/lib REQUIRED)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${NCCL_ROOT}/include REQUIRED)
  target_sources(boxwright_device PRIVATE device/cuda.cpp)
  target_sources(boxwright_comm PRIVATE comm/nccl.cpp)
  target_include_directories(boxwright_comm SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(boxwright_comm PRIVATE ${NCCL_LIBRARY})
  set_target_properties(boxwright_cuda_kernels PROPERTIES CUDA_STANDARD 20 POSITION_INDEPENDENT_CODE ON)
  # Overlaps must round as the reference's do, or ties would fall otherwise.
  target_compile_options(boxwright_cuda_kernels PRIVATE --expt-relaxed-constexpr --fmad=false)
  # Under nvcc, LibTorch reads a bf16 through a pointer of another type.
  target_compile_options(boxwright_cuda_kernels PRIVATE -Xcompiler=-fno-strict-aliasing)
else()
  target_sources(boxwright_device PRIVATE device/cuda_absent.cpp)
  target_sources(boxwright_comm PRIVATE comm/nccl_absent.cpp)
  set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
endif()

boxwright_folder(ops PUBLIC boxwright_comm PRIVATE boxwright_simd boxwright_cuda_kernels hwy::hwy
                  EXCLUDE ${kernel_sources} ops/precompiled.cpp)
boxwright_folder(models PUBLIC boxwright_data boxwright_ops)
if(BOXWRIGHT_CURL)
  find_package(CURL REQUIRED)
  find_package(OpenSSL REQUIRED COMPONENTS Crypto)
  boxwright_folder(weights PUBLIC boxwright_models
                    PRIVATE CURL::libcurl OpenSSL::Crypto boxwright_generated
                    EXCLUDE weights/download_absent.cpp)
else()
  boxwright_folder(weights PUBLIC boxwright_models PRIVATE boxwright_generated
                    EXCLUDE weights/download.cpp)
endif()
boxwright_folder(engine PUBLIC boxwright_metrics boxwright_weights)
boxwright_folder(compress PUBLIC boxwright_engine)
if(BOXWRIGHT_ONNX)
  find_package(ONNX REQUIRED)
  find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
  find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h REQUIRED
            PATH_SUFFIXES onnxruntime onnxruntime/core/session)
  boxwright_folder(export PUBLIC boxwright_compress PRIVATE ONNX::onnx ${ONNXRUNTIME_LIBRARY}
                    EXCLUDE export/absent.cpp)
  target_include_directories(boxwright_export SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
else()
  add_library(boxwright_export OBJECT export/absent.cpp)
  target_link_libraries(boxwright_export PUBLIC boxwright_compress)
endif()

boxwright_folder(report PUBLIC boxwright_engine boxwright_printing PRIVATE boxwright_generated absl::strings)
boxwright_folder(tfod PUBLIC boxwright_engine PRIVATE boxwright_generated)
boxwright_folder(cli PUBLIC boxwright_export boxwright_front boxwright_report boxwright_tfod)
# Even precompiled, LibTorch's headers cost seconds in each file, so files are compiled in batches.
function(boxwright_uses_torch target)
  target_precompile_headers(${target} REUSE_FROM boxwright_torch)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
endfunction()
foreach(folder device comm ops models weights engine compress export report tfod cli)
  boxwright_uses_torch(boxwright_${folder})
endforeach()

# Two libraries, so that a command without a model starts without LibTorch.
function(boxwright_shared_library name file)
  list(TRANSFORM ARGN PREPEND boxwright_)
  add_library(boxwright_${name} SHARED)
  target_link_libraries(boxwright_${name} PRIVATE ${ARGN})
  foreach(objects ${ARGN})
    get_property(needs TARGET ${objects} PROPERTY LINK_LIBRARIES)
    list(FILTER needs EXCLUDE REGEX ^boxwright_)
    target_link_libraries(boxwright_${name} PRIVATE ${needs})
  endforeach()
  target_link_options(boxwright_${name} PRIVATE LINKER:-Bsymbolic-functions,--no-undefined
                      INTERFACE LINKER:--allow-shlib-undefined)
  target_include_directories(boxwright_${name} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
  target_compile_features(boxwright_${name} INTERFACE cxx_std_20)
  set_target_properties(boxwright_${name} PROPERTIES OUTPUT_NAME ${file} EXPORT_NAME ${file})
endfunction()
boxwright_shared_library(base boxwright_base generated core config data metrics printing front)
target_link_libraries(boxwright_base PUBLIC opencv_core opencv_imgproc opencv_imgcodecs
                      nlohmann_json::nlohmann_json)
boxwright_shared_library(library boxwright simd cuda_kernels device comm ops models weights engine
                         compress export report tfod cli)
target_link_libraries(boxwright_library PRIVATE protobuf::libprotobuf)
target_link_libraries(boxwright_library PUBLIC stdc++ boxwright_base torch OpenMP::OpenMP_CXX)

add_executable(boxwright front/main.cpp)
target_link_libraries(boxwright PRIVATE boxwright_base)
add_dependencies(boxwright boxwright_library)
# A LibTorch from elsewhere has a BLAS of its own, and crashes if OpenCV's is loaded before it.
cmake_path(IS_PREFIX TORCH_INSTALL_PREFIX ${OpenCV_DIR} NORMALIZE shares_blas)
if(NOT shares_blas)
  target_link_libraries(boxwright PRIVATE -Wl,--no-as-needed stdc++ boxwright_library -Wl,--as-needed)
endif()
if(BOXWRIGHT_TCMALLOC)
  find_library(TCMALLOC_LIBRARY tcmalloc_minimal REQUIRED)
  target_link_libraries(boxwright PRIVATE ${TCMALLOC_LIBRARY})
  target_compile_definitions(boxwright PRIVATE BOXWRIGHT_TCMALLOC)
endif()
