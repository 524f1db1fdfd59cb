/* Runs files of cases that say what a back end makes of typical programs. A case is
 *
 *   // ----- what it shows
 *   // NO-OPT
 *   // TOLERANCE: 1e-11    against the interpreter; without it, results must be equal
 *   the program
 *   // AFTER: a pass       the lines below are about what --print-after-all shows for it
 *   // CHECK: text         a line has this text, after the line of the CHECK above
 *   // CHECK-NOT: text     no line has it, between the CHECK above and the one below
 *
 * of which only the first line and the program are required. In a text, {{*}} stands for a number,
 * and {{<=64}} for one that is at most 64. Each case is verified after every pass. */
#ifndef TESTS_SUPPORT_PLAN_CASES_H
#define TESTS_SUPPORT_PLAN_CASES_H

#include "support/program.h"

/* Runs the back end's passes on the lowered program of a case. */
typedef void test_planner(const char *text, test_program program, const compile_options *options);

void test_plan_cases(const char *pattern, compile_options options, test_planner *plan);
/* The rest of the case's line that starts with "// KEY: ". */
const char *test_case_setting(const char *text, const char *key, const char *otherwise);

#endif
