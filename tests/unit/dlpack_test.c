/* A DLTensor from DLPack's own header goes to the C ABI as it is, from C. */
#include <dlpack/dlpack.h>
#include <stdio.h>

#include "tensorsort/tensorsort.h"

int main(void) {
  float numbers[] = {9, 3, 0, 1, 0, 2};
  int32_t order[3] = {0};
  int64_t shape[] = {3};
  int64_t strides[] = {2};
  const DLTensor x = {.data = numbers,
                      .device = {kDLCPU, 0},
                      .ndim = 1,
                      .dtype = {kDLFloat, 32, 1},
                      .shape = shape,
                      .strides = strides,
                      .byte_offset = sizeof(float)};
  const DLTensor indices = {
      .data = order, .device = {kDLCPU, 0}, .ndim = 1, .dtype = {kDLInt, 32, 1}, .shape = shape};
  if (ts_argsort(&x, &indices, NULL, NULL) != TS_OK) puts(ts_last_error());
  return order[0] == 1 && order[1] == 2 && order[2] == 0 ? 0 : 1;
}
