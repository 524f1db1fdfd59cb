/* Turns a loop whose iterations are independent into array ops. */
#ifndef OPT_BATCH_LOOP_H
#define OPT_BATCH_LOOP_H

#include "opt/rule.h"

/* An edit rule for IR_WHILE. */
bool opt_batch_loop(opt_context *c, ir_op *loop);

#endif
