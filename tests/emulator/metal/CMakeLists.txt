# The Metal back end with the generated MSL compiled for the host.
set(parts kernels0.cpp kernels1.cpp kernels2.cpp kernels3.cpp)
set(msl ${PROJECT_BINARY_DIR}/src/backend/shader/metal)
add_custom_command(OUTPUT ${parts} DEPENDS translate.py tensorsort_metal_kernels ${msl}/kernels.cpp VERBATIM
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/translate.py ${msl} ${parts})
set_source_files_properties(${parts} PROPERTIES COMPILE_OPTIONS "-Og;-w;-fno-strict-aliasing;-fno-exceptions")

add_library(emulator_metal MODULE driver.cpp ${parts})
set_source_files_properties(driver.cpp PROPERTIES COMPILE_OPTIONS -Wno-missing-field-initializers)
target_link_libraries(emulator_metal PRIVATE emulator_scheduler tensorsort_planner tensorsort_metal_kernels)
set_target_properties(emulator_metal PROPERTIES
  OUTPUT_NAME tensorsort_metal LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(emulated TENSORSORT_BACKEND_DIR=${CMAKE_CURRENT_BINARY_DIR} TENSORSORT_TEST_REQUIRE=1)
add_conformance(msl metal ${emulated})
mark_slow(conformance.msl)
set(device 0)
foreach(lanes 4 64 128 0)
  math(EXPR device "${device} + 1")
  add_conformance_part(msl.lanes${lanes} metal "${every_kernel}" ${emulated} TENSORSORT_TEST_DEVICE=${device})
endforeach()
