# The two WebAssembly modules of the JavaScript package. scripts/javascript configures this with Emscripten.
cmake_minimum_required(VERSION 3.22)
project(tensorsort_js LANGUAGES CXX)

set(KERNEL_TABLE "" CACHE FILEPATH "The WGSL kernels, as src/backend/shader/compile.py writes them")
set(HIGHWAY_INCLUDE_DIR "" CACHE PATH "Highway's headers. Those of 1.0.3 have no float64 for WebAssembly.")
set(root ${PROJECT_SOURCE_DIR}/..)
set(src ${root}/src)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
include_directories(${root}/include ${src})
add_compile_definitions(NDEBUG TS_API=)
add_compile_options(-fwasm-exceptions -Wall -Wextra -Wno-missing-field-initializers)
add_link_options(-fwasm-exceptions -Oz --no-entry -sEXPORT_ES6 -sFILESYSTEM=0 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB
  -sSTACK_SIZE=1MB -sEXPORTED_RUNTIME_METHODS=HEAPU8,UTF8ToString -sINCOMING_MODULE_JS_API=locateFile)
set(exports _malloc,_free,_ts_last_error,_ts_operation_at,_ts_query_results,_ts_run)

file(GLOB common CONFIGURE_DEPENDS ${src}/abi/*.cpp ${src}/backend/cpu/runtime/*.cpp ${src}/core/*.cpp ${src}/ops/*.cpp)
list(FILTER common EXCLUDE REGEX "/dynamic_library.cpp$")
add_library(operations STATIC ${common} ${src}/backend/registry.cpp native/layouts.cpp)
target_compile_options(operations PRIVATE -Oz -flto)

file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS ${src}/backend/cpu/*.cpp)
list(REMOVE_ITEM cpu_sources ${common})
add_executable(cpu ${cpu_sources} ${src}/backend/linked_backends.cpp)
target_include_directories(cpu SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
target_compile_definitions(cpu PRIVATE TS_HAS_HIGHWAY TS_TARGETS=HWY_WASM HWY_COMPILE_ONLY_STATIC)
target_compile_options(cpu PRIVATE -O2 -msimd128)
target_link_libraries(cpu PRIVATE operations)
target_link_options(cpu PRIVATE -O2 -sEXPORTED_FUNCTIONS=${exports})

file(GLOB planner_sources CONFIGURE_DEPENDS ${src}/backend/shader/*.cpp ${src}/backend/shader/*/*.cpp ${src}/backend/shader/sort/*/*.cpp)
add_executable(planner ${planner_sources} ${KERNEL_TABLE} ${src}/backend/linked_backends.cpp native/planner_only.cpp)
target_compile_definitions(planner PRIVATE TS_LINKS_WEBGPU)
target_compile_options(planner PRIVATE -Oz -flto)
target_link_libraries(planner PRIVATE operations)
target_link_options(planner PRIVATE -sMALLOC=emmalloc
  -sEXPORTED_FUNCTIONS=${exports},_ts_attach,_ts_detach,_ts_import_buffer,_ts_free,_ts_plan_create,_ts_plan_destroy,_ts_plan_dispatch)
