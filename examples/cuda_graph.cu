// Ranking device memory on the caller's stream, with the caller's workspace, inside a CUDA graph.
#include <iostream>
#include <tensorsort/tensorsort.hpp>

#include "cuda_check.h"

namespace ts = tensorsort;

int main() try {
  std::cout << ts::describe_backend("cuda") << '\n';
  constexpr int kRows = 8;
  constexpr int kTokens = 50'257;
  std::vector<float> logits(kRows * kTokens);
  for (std::size_t i = 0; i < logits.size(); ++i) logits[i] = static_cast<float>(i % 1000);

  float* device_logits = nullptr;
  int* device_order = nullptr;
  cudaStream_t stream = nullptr;
  check(cudaMalloc(&device_logits, logits.size() * sizeof(float)));
  check(cudaMalloc(&device_order, logits.size() * sizeof(int)));
  check(cudaStreamCreate(&stream));
  const ts::View x(device_logits, {kRows, kTokens}, ts::cuda());
  const ts::MutableView order(device_order, {kRows, kTokens}, ts::cuda());

  // Optional: without a workspace, the library draws on a pool of its own.
  ts::Context context{.stream = stream};
  ts::argsort(x, order, {.descending = true}, {.workspace_query = &context.workspace_bytes});
  check(cudaMalloc(&context.workspace, context.workspace_bytes));

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  ts::argsort(x, order, {.descending = true}, context);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&runnable, graph));

  int best = 0;
  check(cudaMemcpyAsync(device_logits, logits.data(), logits.size() * sizeof(float), cudaMemcpyDefault,
                        stream));
  check(cudaGraphLaunch(runnable, stream));
  check(cudaMemcpyAsync(&best, device_order, sizeof best, cudaMemcpyDefault, stream));
  check(cudaStreamSynchronize(stream));
  std::cout << "best token of row 0: " << best << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
