file(GLOB planner_sources CONFIGURE_DEPENDS *.cpp */*.cpp sort/*/*.cpp)
add_library(tensorsort_planner OBJECT ${planner_sources})
target_link_libraries(tensorsort_planner PUBLIC tensorsort_exports)

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.slang constants.h *.py)

# A back end is the planner, the kernels in one language, and a driver.
function(add_shader_backend name language)
  set(table ${TENSORSORT_VENDOR_DIR}/shaders/${language}.cpp)
  if(NOT EXISTS ${table})
    set(directory ${CMAKE_CURRENT_BINARY_DIR}/${language})
    set(table ${directory}/kernels.cpp)
    add_custom_command(OUTPUT ${table} DEPENDS ${kernel_sources} VERBATIM
      COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/compile.py ${language} ${directory}
      COMMENT "Compiling the shaders for ${name}")
  endif()
  add_library(tensorsort_${name}_kernels OBJECT ${table})
  target_link_libraries(tensorsort_${name}_kernels PUBLIC tensorsort_internal)
  add_backend(${name} ${ARGN} PARTS tensorsort_planner tensorsort_dynamic_library tensorsort_${name}_kernels)
endfunction()

if(TENSORSORT_HAS_VULKAN)
  add_shader_backend(vulkan spirv LIBRARIES ${CMAKE_DL_LIBS} ${CMAKE_THREAD_LIBS_INIT}
    SOURCES runtime/vulkan/allocator.cpp runtime/vulkan/device.cpp runtime/vulkan/functions.cpp runtime/vulkan/recorder.cpp)
  target_include_directories(tensorsort_vulkan SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
endif()

if(TENSORSORT_HAS_WEBGPU)
  add_shader_backend(webgpu wgsl LIBRARIES ${CMAKE_DL_LIBS} ${CMAKE_THREAD_LIBS_INIT}
    SOURCES runtime/webgpu/device.cpp runtime/webgpu/functions.cpp runtime/webgpu/recorder.cpp)
  target_include_directories(tensorsort_webgpu SYSTEM PRIVATE ${WEBGPU_INCLUDE_DIR})
endif()

if(TENSORSORT_HAS_METAL AND APPLE)
  add_shader_backend(metal msl LIBRARIES "-framework Metal" "-framework Foundation" objc
    SOURCES runtime/metal/api.cpp runtime/metal/device.cpp runtime/metal/metal_cpp.cpp runtime/metal/recorder.cpp)
  target_include_directories(tensorsort_metal SYSTEM PRIVATE ${METAL_CPP_INCLUDE_DIR})
elseif(TENSORSORT_HAS_METAL)
  add_shader_backend(metal msl LIBRARIES ${CMAKE_DL_LIBS} SOURCES runtime/metal/api.cpp runtime/metal/no_driver.cpp)
endif()
