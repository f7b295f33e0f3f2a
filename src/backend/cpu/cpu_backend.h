#pragma once

#include "backend/backend.h"

namespace ts::cpu {

// Uses the best instruction set that the machine has, or the one that TENSORSORT_ISA names.
Backend* make_backend();

}  // namespace ts::cpu
