# Vulkan and WebGPU on whatever device is here; in CI that is lavapipe, whose subgroups follow its vector width.
# A binding is just large enough for the longest row that is sampled, which is never split.
set(least_limits shared_bytes=16384,workgroup_size=128,workgroup_count=5,binding_bytes=73728,binding_alignment=256)
set(webgpu_defaults shared_bytes=16384,workgroup_size=256,binding_bytes=131072,binding_alignment=256,subgroup_size=0)
# These reach every way of dividing a job. Longer inputs would take minutes within such small bindings.
set(every_split "${every_kernel}:*Differential*:*Diag*:*Take*:*ScanOfLong*:*ScanAlong*:*BadOffsets:*SegmentsOfEvery*:*PairsOfAny*")
string(APPEND every_split ":*PairsOfEveryKey*:*BitRanges:*AnyAxisAndStrides:*InPlace:*ViewsSort*:*SixtyFour*")
string(APPEND every_split ":*SelectsAlong*:*SelectsFromMany*:*Searches*:*GroupsAny*:*SamplesTransposed*:*BeyondABinding:*AreTransposed")
# Its rows may be longer than these bindings.
string(APPEND every_split ":-*DifferentialSampling")

if(TENSORSORT_HAS_VULKAN)
  add_conformance(vulkan vulkan)
  add_hosted(vulkan vulkan)
  add_conformance_part(vulkan.least vulkan "${every_split}"
    LP_NATIVE_VECTOR_WIDTH=128 TENSORSORT_SHADER_LIMITS=${least_limits})
  add_conformance_part(vulkan.wide vulkan "${every_kernel}:*SamplesLongRows*"
    LP_NATIVE_VECTOR_WIDTH=512 TENSORSORT_SHADER_LIMITS=shared_bytes=16384,workgroup_size=128,workgroup_count=37)
  require_silent_validation(conformance.vulkan conformance.vulkan.least conformance.vulkan.wide)
  mark_slow(conformance.vulkan.least conformance.vulkan.wide)
  # The longest run starts first, and leaves its shaders in the driver's cache.
  set_tests_properties(conformance.vulkan PROPERTIES COST 10)
  set_tests_properties(hosted.vulkan PROPERTIES DEPENDS conformance.vulkan)
endif()

if(TENSORSORT_HAS_WEBGPU)
  file(GLOB wgpu_library ${WEBGPU_INCLUDE_DIR}/libwgpu_native-release.*)
  set(wgpu TENSORSORT_WEBGPU_LIBRARY=${wgpu_library})
  add_conformance(webgpu webgpu ${wgpu})
  add_hosted(webgpu webgpu ${wgpu})
  add_conformance_part(webgpu.defaults webgpu "${every_split}" ${wgpu} TENSORSORT_SHADER_LIMITS=${webgpu_defaults})
  mark_slow(conformance.webgpu conformance.webgpu.defaults hosted.webgpu)
  # Most of the suite's time goes to the driver's compiling of each sort's many shapes. This needs few of them.
  add_conformance_part(webgpu.quick webgpu
    "Scan.*:*Diag*:*Take*:*Searches*:*SelectsFromEveryType:*SamplesEveryType*:*RowLongerThanABlock:Validation.*" ${wgpu})

  add_executable(plan_test pipelines_test.cpp plan_test.cpp subgroups_test.cpp)
  target_link_libraries(plan_test PRIVATE test_support)
  target_include_directories(plan_test SYSTEM PRIVATE ${WEBGPU_INCLUDE_DIR})
  add_test(NAME plans COMMAND plan_test)
endif()

if(NOT (TENSORSORT_HAS_VULKAN AND TARGET Vulkan::Vulkan))
  return()
endif()

# It takes the loader's name, so that everything in the process calls Vulkan through it.
add_library(watched_loader SHARED watched_loader.cpp)
target_include_directories(watched_loader SYSTEM PUBLIC ${VULKAN_INCLUDE_DIR})
target_compile_definitions(watched_loader PRIVATE TS_REAL_LOADER="${Vulkan_LIBRARY}")
target_link_libraries(watched_loader PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(watched_loader PROPERTIES
  OUTPUT_NAME vulkan SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/watched)

add_executable(failure_test failure_test.cpp)
target_link_libraries(failure_test PRIVATE test_support watched_loader)
# A lost device stays lost, so each test has its own process.
foreach(test TooLittleMemory FreedWhileUploadsWait LostWhileMakingABuffer LostWhileRunning)
  foreach(backend vulkan webgpu)
    add_test(NAME failure.${backend}.${test} COMMAND failure_test --gtest_filter=*.${test}/${backend})
    set_tests_properties(failure.${backend}.${test} PROPERTIES
      ENVIRONMENT "${wgpu}" SKIP_REGULAR_EXPRESSION "${all_skipped}")
  endforeach()
endforeach()

add_executable(portability_test portability_test.cpp)
target_link_libraries(portability_test PRIVATE test_support watched_loader)
add_test(NAME portability_driver COMMAND portability_test)
set_tests_properties(portability_driver PROPERTIES SKIP_REGULAR_EXPRESSION "${all_skipped}")

add_executable(recording_test recording_test.cpp)
target_include_directories(recording_test PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(recording_test PRIVATE test_support Vulkan::Vulkan)
add_test(NAME recording COMMAND recording_test --gtest_filter=-*Validation*)
set_tests_properties(recording PROPERTIES SKIP_REGULAR_EXPRESSION "${all_skipped}")
require_silent_validation(recording)

# Silence proves nothing unless the layers do speak up.
if(VULKAN_VALIDATION_LAYER)
  add_test(NAME validation_is_on COMMAND recording_test --gtest_filter=*Validation*)
  set_tests_properties(validation_is_on PROPERTIES ENVIRONMENT "${validation_environment}"
    PASS_REGULAR_EXPRESSION "${validation_complaint}" SKIP_REGULAR_EXPRESSION "${all_skipped}")
endif()
