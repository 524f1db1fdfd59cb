/* The cuda back end, on the stand-in for NVIDIA's driver. */
#ifndef TESTS_SUPPORT_STAND_IN_H
#define TESTS_SUPPORT_STAND_IN_H

#include "cuda/stand_in/stand_in.h"

#define TEST_STAND_IN_FOLDER BUILD_DIR "/tests/cuda/stand_in"
#define TEST_CUDA ((compile_options){.backend = COMPILE_CUDA, .no_cache = true})

/* Makes the stand-in the driver and the libraries of this process, and of the commands that it
 * starts. Returns its counters. */
const stand_in_counters *test_use_stand_in(void);

#endif
