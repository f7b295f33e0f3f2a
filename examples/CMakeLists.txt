add_executable(example_vectors vectors.cpp)
target_link_libraries(example_vectors PRIVATE tensorsort::tensorsort)
add_test(NAME example.vectors COMMAND example_vectors)
set_tests_properties(example.vectors PROPERTIES PASS_REGULAR_EXPRESSION "best first: 1 3 2 0\nrows: 1 2 3 4 5 6")

add_executable(example_c c_abi.c)
target_link_libraries(example_c PRIVATE tensorsort::tensorsort)
add_test(NAME example.c COMMAND example_c)
set_tests_properties(example.c PROPERTIES PASS_REGULAR_EXPRESSION "^1 3 2 0\n")

if(TENSORSORT_HAS_CUDA)
  add_executable(example_cuda cuda_graph.cu)
  target_link_libraries(example_cuda PRIVATE tensorsort::tensorsort)
  add_test(NAME example.cuda COMMAND example_cuda)
  set_tests_properties(example.cuda PROPERTIES
    PASS_REGULAR_EXPRESSION "best token of row 0: 999" SKIP_REGULAR_EXPRESSION "cannot run here")
endif()
