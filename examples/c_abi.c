/* A descending argsort through the C ABI. */
#include <stdio.h>
#include <tensorsort/tensorsort.h>

int main(void) {
  float scores[] = {0.1F, 0.9F, 0.4F, 0.9F};
  int32_t order[4];
  int64_t shape[] = {4};
  const ts_tensor x = {scores, {TS_DEVICE_CPU, 0}, 1, {TS_CODE_FLOAT, 32, 1}, shape, NULL, 0};
  const ts_tensor indices = {order, {TS_DEVICE_CPU, 0}, 1, {TS_CODE_INT, 32, 1}, shape, NULL, 0};

  ts_sort_options options = TS_SORT_OPTIONS_INIT;
  options.descending = 1;
  if (ts_argsort(&x, &indices, &options, NULL) != TS_OK) {
    fprintf(stderr, "%s\n", ts_last_error());
    return 1;
  }
  printf("%d %d %d %d\n", order[0], order[1], order[2], order[3]);
  return 0;
}
