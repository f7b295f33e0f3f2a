set(TENSORSORT_GOOGLETEST_SOURCE "" CACHE PATH "GoogleTest's source, for a toolchain that the installed one does not fit")
if(TENSORSORT_GOOGLETEST_SOURCE)
  function(add_googletest)
    set(BUILD_SHARED_LIBS OFF)
    set(BUILD_GMOCK OFF CACHE BOOL "")
    set(INSTALL_GTEST OFF CACHE BOOL "")
    add_subdirectory(${TENSORSORT_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL)
  endfunction()
  add_googletest()
else()
  find_package(GTest REQUIRED)
endif()

add_library(test_support STATIC conformance/conformance.cpp support/array.cpp support/distributions.cpp support/draw.cpp
  $<TARGET_OBJECTS:tensorsort_dynamic_library>)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC tensorsort tensorsort_internal GTest::gtest_main ${CMAKE_DL_LIBS})
if(NOT MSVC)
  # An option of the target that is linked last, so that it follows -Wall.
  add_library(test_warnings INTERFACE)
  target_compile_options(test_warnings INTERFACE -Wno-dangling-else)
  target_link_libraries(test_support PUBLIC test_warnings)
endif()

add_executable(conformance
  conformance/cpu_methods_test.cpp
  conformance/diag_test.cpp
  conformance/drawing_test.cpp
  conformance/gpu_methods_test.cpp
  conformance/gpu_selection_methods_test.cpp
  conformance/grouping_test.cpp
  conformance/known_faults_test.cpp
  conformance/penalize_test.cpp
  conformance/quantile_test.cpp
  conformance/ranking_test.cpp
  conformance/resources_test.cpp
  conformance/routing_test.cpp
  conformance/sampling_test.cpp
  conformance/scan_test.cpp
  conformance/segmented_sort_test.cpp
  conformance/shader_methods_test.cpp
  conformance/sort_pairs_test.cpp
  conformance/sort_test.cpp
  conformance/take_along_axis_test.cpp
  conformance/topk_test.cpp
  conformance/validation_test.cpp)
target_link_libraries(conformance PRIVATE test_support)

# GoogleTest's summary when none passed and, since failures would be listed last, none failed.
set(all_skipped "PASSED  . 0 tests.*SKIPPED [^\n]*\n$")

# Runs the tests that match `wanted`. CTest shows it as skipped if none of them could run.
function(add_conformance_part name backend wanted)
  string(REPLACE ":" "/${backend}:" wanted "${wanted}:")
  add_test(NAME conformance.${name} COMMAND conformance --gtest_filter=${wanted})
  set_tests_properties(conformance.${name} PROPERTIES
    ENVIRONMENT "${ARGN}" LABELS ${backend} SKIP_REGULAR_EXPRESSION "${all_skipped}")
endfunction()

function(add_conformance name backend)
  add_conformance_part(${name} ${backend} "*" ${ARGN})
endfunction()

# `scripts/check slow` runs these, and `scripts/test` does not.
function(mark_slow)
  set_property(TEST ${ARGN} APPEND PROPERTY LABELS slow)
endfunction()

# A short run that reaches each kind of kernel and its fallback.
set(every_kernel "*ScanOfEveryType*:*SegmentsAround*:*PairsAroundEveryTile*:*FallbacksAtEvery*:*RowsOverSeveral*")
string(APPEND every_kernel ":*SelectsFromEveryType*:*SamplesEveryType*:*UniqueOf*:*EveryFloatType*:*ABadCount*:*CountingSortOf16*")
string(APPEND every_kernel ":*UnpackedKeys*")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon portable)
else()
  set(instruction_sets avx512 avx2 sse4 portable)
endif()
foreach(isa IN LISTS instruction_sets)
  add_conformance_part(cpu.${isa} cpu "*:-*MoreElementsThan*" TENSORSORT_ISA=${isa})
endforeach()
if(sse4 IN_LIST instruction_sets)
  mark_slow(conformance.cpu.sse4)
  add_conformance_part(cpu.sse4.quick cpu "*Differential*" TENSORSORT_ISA=sse4)
endif()
# It holds 4.5 GB, and the addressing that it checks is the same for every instruction set.
add_conformance_part(cpu.large cpu "*MoreElementsThan*")
add_conformance(cuda cuda)
add_conformance(hip hip)
add_conformance(metal metal)

add_executable(unit
  unit/c_abi_test.cpp unit/cpp_api_test.cpp unit/cpu_worst_case_test.cpp unit/generic_test.cpp
  unit/mass_test.cpp unit/overlap_test.cpp)
target_link_libraries(unit PRIVATE test_support)
target_compile_definitions(unit PRIVATE
  TS_BUILT_CUDA=$<BOOL:${TENSORSORT_HAS_CUDA}> TS_BUILT_HIP=$<BOOL:${TENSORSORT_HAS_HIP}>)
add_test(NAME unit COMMAND unit)

# The rest stands in for parts of the system, through Linux's loader and linker.
if(NOT (CMAKE_SYSTEM_NAME STREQUAL "Linux" AND BUILD_SHARED_LIBS))
  return()
endif()

add_executable(hosted
  hosted/allocation_test.cpp hosted/heap.cpp hosted/interference_test.cpp hosted/jobs.cpp hosted/process_test.cpp hosted/quota_test.cpp
  ${PROJECT_SOURCE_DIR}/src/backend/cpu/runtime/machine.cpp)
target_link_libraries(hosted PRIVATE test_support)

# Life inside other programs, with that environment.
function(add_hosted name backend)
  add_test(NAME hosted.${name} COMMAND hosted --gtest_filter=*/${backend})
  set_tests_properties(hosted.${name} PROPERTIES ENVIRONMENT "${ARGN}" SKIP_REGULAR_EXPRESSION "${all_skipped}")
endfunction()

foreach(backend cpu cuda hip)
  add_hosted(${backend} ${backend})
endforeach()
add_test(NAME quota COMMAND hosted --gtest_filter=Quota.*)

if(TENSORSORT_HAS_CUDA)
  find_package(CUDAToolkit REQUIRED)
  add_executable(cuda_runtime_test unit/cuda_runtime_test.cpp $<TARGET_OBJECTS:tensorsort_cuda>)
  target_link_libraries(cuda_runtime_test PRIVATE tensorsort_gpu_host GTest::gtest_main CUDA::cudart_static)
  foreach(mocked dlsym cudaGetDeviceCount cudaGetDeviceProperties cudaGetDeviceProperties_v2 cudaGetDevice cudaSetDevice
                 cudaDeviceGetAttribute cudaMalloc cudaMallocHost cudaMallocManaged)
    target_link_options(cuda_runtime_test PRIVATE LINKER:--wrap=${mocked})
  endforeach()
  add_test(NAME cuda_runtime COMMAND cuda_runtime_test)
endif()

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(DLPACK_INCLUDE_DIR)
  add_executable(dlpack_test unit/dlpack_test.c)
  target_include_directories(dlpack_test PRIVATE ${DLPACK_INCLUDE_DIR})
  target_link_libraries(dlpack_test PRIVATE tensorsort)
  add_test(NAME dlpack COMMAND dlpack_test)
endif()

add_subdirectory(emulator)
add_subdirectory(shader)
