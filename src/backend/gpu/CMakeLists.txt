# HIP's objects are named after these files, so no two may share a name.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cu)
list(FILTER kernels EXCLUDE REGEX "/runtime/runtime.cu$")
set(TENSORSORT_GPU_KERNELS ${kernels} CACHE INTERNAL "Compiled for each GPU back end")

add_library(tensorsort_gpu_host OBJECT EXCLUDE_FROM_ALL
  runtime/gpu_device.cpp select/group_plan.cpp select/select.cpp sort/sort.cpp sort/strided_rows.cpp
  statistics/select_ranks.cpp)
target_link_libraries(tensorsort_gpu_host PUBLIC tensorsort_exports)

if(TENSORSORT_HAS_CUDA)
  if(NOT BUILD_SHARED_LIBS)
    # CMake adds these itself only to a program that it links with CUDA enabled.
    find_library(TENSORSORT_CUDA_RUNTIME cudart_static REQUIRED HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES})
    set(runtime ${TENSORSORT_CUDA_RUNTIME} rt)
  endif()
  add_backend(cuda SOURCES ${kernels} runtime/runtime.cu PARTS tensorsort_gpu_host LIBRARIES ${runtime} ${CMAKE_DL_LIBS})
endif()

if(TENSORSORT_HAS_HIP)
  compile_hip(objects ${kernels} ${CMAKE_CURRENT_SOURCE_DIR}/runtime/runtime.cu)
  add_backend(hip SOURCES ${objects} PARTS tensorsort_gpu_host LIBRARIES ${TENSORSORT_HIP_RUNTIME})
  set_target_properties(tensorsort_hip PROPERTIES LINKER_LANGUAGE CXX INSTALL_RPATH_USE_LINK_PATH ON)
  if(NOT BUILD_SHARED_LIBS)
    # An object library passes on only the objects that CMake's own rules compile.
    set_source_files_properties(${objects} TARGET_DIRECTORY tensorsort PROPERTIES GENERATED ON)
    target_sources(tensorsort PRIVATE ${objects})
  endif()
endif()
