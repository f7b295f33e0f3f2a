file(GLOB_RECURSE sources CONFIGURE_DEPENDS abi/*.cpp backend/cpu/*.cpp core/*.cpp ops/*.cpp)
list(FILTER sources EXCLUDE REGEX "/simd/highway.cpp$")
add_library(tensorsort SHARED backend/registry.cpp ${sources})
add_library(tensorsort::tensorsort ALIAS tensorsort)
target_include_directories(tensorsort PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(tensorsort INTERFACE cxx_std_20)
# A Highway outside the system's directories, as in a conda environment, is found again at run time.
set_target_properties(tensorsort PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
# The ABI only grows, so its number stays. A wheel has a private copy, and cannot hold links.
if(NOT TENSORSORT_PYTHON)
  set_target_properties(tensorsort PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()
# Hidden visibility alone would leave the standard library's templates exported.
if(APPLE)
  target_link_options(tensorsort PRIVATE "LINKER:-exported_symbol,_ts_*")
else()
  target_link_options(tensorsort PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.map)
  # Its worker threads outlive a dlclose().
  target_link_options(tensorsort PRIVATE LINKER:-z,nodelete)
endif()

find_package(Threads REQUIRED)
target_link_libraries(tensorsort PRIVATE tensorsort_internal Threads::Threads ${CMAKE_DL_LIBS})

if(TENSORSORT_HIGHWAY_TARGET)
  target_sources(tensorsort PRIVATE backend/cpu/simd/highway.cpp)
  target_compile_definitions(tensorsort PRIVATE TS_HAS_HIGHWAY)
  target_link_libraries(tensorsort PRIVATE ${TENSORSORT_HIGHWAY_TARGET})
endif()

add_subdirectory(backend/gpu)
if(TENSORSORT_HAS_VULKAN OR TENSORSORT_HAS_WEBGPU OR TENSORSORT_HAS_METAL)
  add_subdirectory(backend/shader)
endif()
