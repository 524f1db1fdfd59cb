/* Ragged arrays: rows of different lengths. */
#ifndef REAGENT_RAGGED_H
#define REAGENT_RAGGED_H

#include "core.h"

#endif
