set(kernels device/block_rows_32.cu device/block_rows_64.cu device/elementwise.cu device/gather.cu
            device/runs.cu device/scan.cu device/search.cu device/segments.cu digits/passes.cu select/descent.cu
            select/kth.cu select/sample.cu select/sample_teams.cu select/sieve.cu select/teams.cu
            split/kernels_32.cu split/kernels_64.cu split/plan.cu)
list(TRANSFORM kernels PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(TENSORSORT_GPU_KERNELS ${kernels} CACHE INTERNAL "Compiled for each GPU back end")

add_library(tensorsort_gpu_host OBJECT gpu_backend.cpp)
target_link_libraries(tensorsort_gpu_host PUBLIC tensorsort_internal)

if(TENSORSORT_HAS_CUDA)
  add_library(tensorsort_cuda MODULE ${kernels} runtime.cu)
  target_link_libraries(tensorsort_cuda PRIVATE tensorsort_gpu_host ${CMAKE_DL_LIBS})
  # Keeps the static CUDA runtime's symbols away from the host program's own.
  target_link_options(tensorsort_cuda PRIVATE LINKER:--exclude-libs,ALL)
  add_dependencies(tensorsort tensorsort_cuda)
endif()

if(TENSORSORT_HAS_HIP)
  add_hip_library(tensorsort_hip ${kernels} ${CMAKE_CURRENT_SOURCE_DIR}/runtime.cu)
  target_link_libraries(tensorsort_hip PRIVATE tensorsort_gpu_host)
  add_dependencies(tensorsort tensorsort_hip)
endif()
