/* Building a function that runs steps of a plan. A back end adds its kernels, calls and copies. */
#ifndef FUSE_DRIVER_H
#define FUSE_DRIVER_H

#include "fuse/buffers.h"
#include "fuse/eval.h"

/* A back end puts this first in a struct of its own, sets the two functions, and starts it. */
typedef struct fuse_driver fuse_driver;
struct fuse_driver {
  kir_value *(*address_of)(fuse_driver *d, const fuse_buffer *buffer); /* if not in `pointers` */
  void (*run_sequence)(fuse_driver *d, const fuse_sequence *sequence); /* with its last copies */
  fuse_eval e;
  kir *k;
  const fuse_plan *plan;
  base_map registers; /* the elements of each tiny value */
  base_map pointers;  /* the address of each buffer that a loop carries, or that is passed in */
};

void fuse_driver_start(fuse_driver *d, kir *k, const fuse_plan *plan);

kir_value *fuse_buffer_address(fuse_driver *d, const fuse_buffer *buffer);
kir_value *fuse_value_address(fuse_driver *d, const ir_value *value); /* NULL if it has no buffer */
/* Of the first element that a dynamic_update_slice writes. */
kir_value *fuse_window_address(fuse_driver *d, const ir_op *update);
/* Of the first element of a routine's operand, which is a view of `base`, and that is at `array`.
 */
kir_value *fuse_view_address(fuse_driver *d, const ir_value *operand, const ir_value *base,
                             kir_value *array);

static inline int64_t fuse_register_count(const fuse_driver *d, const ir_value *value) {
  return fuse_is_tiny(d->plan->machine, value) ? ir_count(value) : 0;
}
kir_value *fuse_nth_element(fuse_driver *d, const ir_value *value, int64_t n);
void fuse_store_tiny(fuse_driver *d, const ir_value *value, kir_value *array);
void fuse_load_tiny(fuse_driver *d, const ir_value *value, kir_value *array);
/* The registers of all the tiny ones among the values, in a row. The second returns their number.
 */
kir_value **fuse_all_registers(fuse_driver *d, int count, ir_value *const *values);
int64_t fuse_set_registers(fuse_driver *d, int count, ir_value *const *values, kir_value **all);

void fuse_run_registers(fuse_driver *d, const ir_value *value);
void fuse_run_tiny_update(fuse_driver *d, const fuse_step *step);
/* `state` has the registers that the loop starts from, and receives those that it ends with. If
 * `trips` is given, that many are run and the loop's test is not. */
void fuse_run_loop(fuse_driver *d, const fuse_step *step, kir_value **state, kir_value *trips);
void fuse_run_branch(fuse_driver *d, const fuse_step *step);

#endif
