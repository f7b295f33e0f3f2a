add_executable(c_abi_fuzzer c_abi_fuzzer.cpp)
target_link_libraries(c_abi_fuzzer PRIVATE tensorsort)
target_link_options(c_abi_fuzzer PRIVATE -fsanitize=fuzzer)
