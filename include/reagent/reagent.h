/* Reagent compiles and differentiates array programs written in ordinary C. This header brings in
 * all of it. It needs GCC or Clang, and C11 or C++17. */
#ifndef REAGENT_REAGENT_H
#define REAGENT_REAGENT_H

#include "array.h"
#include "control.h"
#include "core.h"
#include "creation.h"
#include "cuda.h"
#include "data.h"
#include "derivatives.h"
#include "device.h"
#include "effects.h"
#include "elementwise.h"
#include "export.h"
#include "fft.h"
#include "function.h"
#include "import.h"
#include "indexing.h"
#include "linalg.h"
#include "list.h"
#include "manipulation.h"
#include "network.h"
#include "optimize.h"
#include "profile.h"
#include "ragged.h"
#include "random.h"
#include "ranks.h"
#include "reduction.h"
#include "solvers.h"
#include "sorting.h"
#include "sparse.h"
#include "special.h"
#include "view.h"

#endif
