file(GLOB planner_sources CONFIGURE_DEPENDS *.cpp */*.cpp sort/*/*.cpp)
add_library(tensorsort_planner OBJECT ${planner_sources})
target_link_libraries(tensorsort_planner PUBLIC tensorsort_internal ${CMAKE_DL_LIBS})

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.slang common/constants.h *.py)

# A back end is the planner, the kernels in one language, and a driver.
function(add_shader_backend name language)
  set(directory ${CMAKE_CURRENT_BINARY_DIR}/${language})
  add_custom_command(OUTPUT ${directory}/kernels.cpp DEPENDS ${kernel_sources} VERBATIM
    COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/compile.py ${language} ${directory}
    COMMENT "Compiling the shaders for ${name}")
  add_library(tensorsort_${name}_kernels OBJECT ${directory}/kernels.cpp)
  target_link_libraries(tensorsort_${name}_kernels PUBLIC tensorsort_internal)
  add_library(tensorsort_${name} MODULE ${ARGN})
  target_link_libraries(tensorsort_${name} PRIVATE tensorsort_planner tensorsort_${name}_kernels)
  # These APIs' structs are meant to be filled in part.
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -Wno-missing-field-initializers)
  add_dependencies(tensorsort tensorsort_${name})
endfunction()

if(TENSORSORT_HAS_VULKAN)
  add_shader_backend(vulkan spv runtime/vulkan/device.cpp runtime/vulkan/functions.cpp runtime/vulkan/recorder.cpp)
  target_include_directories(tensorsort_vulkan SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
endif()

if(TENSORSORT_HAS_WEBGPU)
  add_shader_backend(webgpu wgsl runtime/webgpu/device.cpp runtime/webgpu/functions.cpp runtime/webgpu/recorder.cpp)
  target_include_directories(tensorsort_webgpu SYSTEM PRIVATE ${WEBGPU_INCLUDE_DIR})
endif()

if(TENSORSORT_HAS_METAL AND APPLE)
  add_shader_backend(metal metal runtime/metal/driver.mm)
  target_compile_options(tensorsort_metal PRIVATE -fobjc-arc)
  target_link_libraries(tensorsort_metal PRIVATE "-framework Metal" "-framework Foundation")
elseif(TENSORSORT_HAS_METAL)
  add_shader_backend(metal metal runtime/metal/no_driver.cpp)
endif()
