# The generated MSL, compiled for the host.
set(parts kernels0.cpp kernels1.cpp kernels2.cpp kernels3.cpp)
set(msl ${PROJECT_BINARY_DIR}/src/backend/shader/msl)
add_custom_command(OUTPUT ${parts} DEPENDS translate.py tensorsort_metal_kernels ${msl}/kernels.cpp VERBATIM
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/src/backend/shader
    ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/translate.py ${msl} ${parts})
set_source_files_properties(${parts} PROPERTIES COMPILE_OPTIONS "-Og;-w;-fno-strict-aliasing;-fno-exceptions")
add_library(emulated_msl OBJECT kernels.cpp ${parts})
target_link_libraries(emulated_msl PUBLIC emulator_scheduler)

set(driver ${PROJECT_SOURCE_DIR}/src/backend/shader/runtime/metal)

# A Metal back end with these sources as its driver, in the directory ${target}.
function(add_metal_stand_in target)
  add_library(${target} MODULE ${driver}/api.cpp ${ARGN})
  target_link_libraries(${target} PRIVATE tensorsort_planner tensorsort_metal_kernels)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME tensorsort_metal LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${target})
  set(environment TENSORSORT_BACKEND_DIR=${CMAKE_CURRENT_BINARY_DIR}/${target} TENSORSORT_TEST_REQUIRE=1 PARENT_SCOPE)
endfunction()

# The kernels behind the planner alone, which tells the emulator where each binding ends.
add_metal_stand_in(emulator_metal driver.cpp)
target_link_libraries(emulator_metal PRIVATE emulated_msl emulator_scheduler)
add_conformance(msl metal ${environment})
mark_slow(conformance.msl)
set(device 0)
foreach(lanes 4 64 128 0)
  math(EXPR device "${device} + 1")
  add_conformance_part(msl.lanes${lanes} metal "${every_kernel}" ${environment} TENSORSORT_TEST_DEVICE=${device})
endforeach()
mark_slow(conformance.msl.lanes4 conformance.msl.lanes128)

# The real driver, on a mock of metal-cpp.
add_library(mock_metal SHARED mock/c_api.cpp mock/commands.cpp mock/device.cpp mock/foundation.cpp
  ${driver}/../kernel.cpp)
target_include_directories(mock_metal PUBLIC mock)
target_link_libraries(mock_metal PRIVATE emulated_msl emulator_scheduler tensorsort_metal_kernels)
set_target_properties(mock_metal PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mocked_metal)
add_metal_stand_in(mocked_metal ${driver}/device.cpp ${driver}/recorder.cpp)
target_link_libraries(mocked_metal PRIVATE mock_metal)
add_conformance(metal.mock metal ${environment})
add_conformance_part(metal.mock.intel metal "${every_kernel}" ${environment} TENSORSORT_TEST_DEVICE=1)
mark_slow(conformance.metal.mock conformance.metal.mock.intel)
add_conformance_part(metal.mock.quick metal "*InPlace:*ViewsSort*:*ScanOfEveryType*:*SamplesEveryType*:Validation.*" ${environment})

add_executable(metal_driver_test driver_test.cpp)
target_link_libraries(metal_driver_test PRIVATE test_support mock_metal)
add_dependencies(metal_driver_test mocked_metal)
add_test(NAME metal_driver COMMAND metal_driver_test)
set_tests_properties(metal_driver PROPERTIES ENVIRONMENT "${environment}")
