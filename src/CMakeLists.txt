# The operations and the CPU back end. These objects are the same in a shared and a static library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS backend/cpu/*.cpp core/*.cpp ops/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(highway|dynamic_library).cpp$")
add_library(tensorsort_core OBJECT backend/registry.cpp ${sources})
target_link_libraries(tensorsort_core PRIVATE tensorsort_internal)

if(TENSORSORT_PRECOMPILED_HEADERS)
  target_precompile_headers(tensorsort_core PRIVATE <algorithm> <atomic> <chrono> <cmath> <functional> <memory> <mutex>
    <optional> <span> <string> <thread> <vector>)
endif()

# The shader back ends use it too.
add_library(tensorsort_dynamic_library OBJECT core/dynamic_library.cpp)
target_link_libraries(tensorsort_dynamic_library PRIVATE tensorsort_internal)

file(GLOB abi_sources CONFIGURE_DEPENDS abi/*.cpp)
add_library(tensorsort ${abi_sources} $<TARGET_OBJECTS:tensorsort_core> $<TARGET_OBJECTS:tensorsort_dynamic_library>)
set_target_properties(tensorsort PROPERTIES EXPORT_NAME c BACKEND_MODULES "" SYSTEM_LIBRARIES "")
target_include_directories(tensorsort PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tensorsort PRIVATE $<BUILD_INTERFACE:tensorsort_exports>)
add_library(tensorsort::c ALIAS tensorsort)

# The C++ API is headers over the same library, and they need C++20.
add_library(tensorsort_cpp INTERFACE)
set_target_properties(tensorsort_cpp PROPERTIES EXPORT_NAME tensorsort)
target_link_libraries(tensorsort_cpp INTERFACE tensorsort)
target_compile_features(tensorsort_cpp INTERFACE cxx_std_20)
add_library(tensorsort::tensorsort ALIAS tensorsort_cpp)

find_package(Threads REQUIRED)
link_system_libraries(tensorsort ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS})

if(BUILD_SHARED_LIBS)
  target_sources(tensorsort PRIVATE backend/loaded_backends.cpp)
  target_compile_definitions(tensorsort PRIVATE
    TS_MODULE_PREFIX="${CMAKE_SHARED_MODULE_PREFIX}" TS_MODULE_SUFFIX="${CMAKE_SHARED_MODULE_SUFFIX}")
  # A Highway outside the system's directories, as in a conda environment, is found again at run time.
  set_target_properties(tensorsort PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  # The ABI only grows, so its number stays. A wheel has a private copy, and cannot hold links.
  if(NOT TENSORSORT_PYTHON)
    set_target_properties(tensorsort PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  endif()
  # Hidden visibility alone would leave the standard library's templates exported.
  if(APPLE)
    target_link_options(tensorsort PRIVATE LINKER:-exported_symbols_list,${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.txt)
  elseif(NOT WIN32)
    target_link_options(tensorsort PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.map)
    # Its worker threads outlive a dlclose().
    target_link_options(tensorsort PRIVATE LINKER:-z,nodelete)
  endif()
else()
  target_sources(tensorsort PRIVATE backend/linked_backends.cpp)
endif()

if(TENSORSORT_HIGHWAY_TARGET)
  list(TRANSFORM TENSORSORT_INSTRUCTION_SETS TOUPPER OUTPUT_VARIABLE targets)
  list(TRANSFORM targets REPLACE AVX512 AVX3)
  list(JOIN targets "|HWY_" targets)
  target_sources(tensorsort_core PRIVATE backend/cpu/simd/highway.cpp)
  set_source_files_properties(backend/cpu/simd/highway.cpp PROPERTIES COMPILE_DEFINITIONS "TS_TARGETS=(HWY_${targets})")
  target_compile_definitions(tensorsort_core PRIVATE TS_HAS_HIGHWAY)
  target_link_libraries(tensorsort_core PRIVATE ${TENSORSORT_HIGHWAY_TARGET})
  if(TARGET tensorsort_highway)
    target_sources(tensorsort PRIVATE $<TARGET_OBJECTS:tensorsort_highway>)
  elseif(BUILD_SHARED_LIBS)
    target_link_libraries(tensorsort PRIVATE hwy::hwy)
  else()
    # By its path, since the archive's users do not have the target.
    get_target_property(highway_library hwy::hwy IMPORTED_IMPLIB_RELEASE)
    if(NOT highway_library)
      get_target_property(highway_library hwy::hwy LOCATION_RELEASE)
    endif()
    link_system_libraries(tensorsort ${highway_library})
  endif()
endif()

add_subdirectory(backend/gpu)
if(TENSORSORT_HAS_VULKAN OR TENSORSORT_HAS_WEBGPU OR TENSORSORT_HAS_METAL)
  add_subdirectory(backend/shader)
endif()

if(NOT BUILD_SHARED_LIBS)
  # A program in C or Rust is linked without the C++ runtime, unless it is named.
  set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
  foreach(library IN LISTS runtime)
    target_link_libraries(tensorsort INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
  endforeach()
  set_property(TARGET tensorsort APPEND PROPERTY SYSTEM_LIBRARIES ${runtime})
  # For the Rust crate's build script.
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/lib/tensorsort-libraries.txt
    CONTENT "$<JOIN:$<REMOVE_DUPLICATES:$<TARGET_PROPERTY:tensorsort,SYSTEM_LIBRARIES>>,\n>\n")
endif()
