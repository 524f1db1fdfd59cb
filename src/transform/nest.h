/* What reverse mode knows of the loops and branches around the op that it has reached. */
#ifndef TRANSFORM_NEST_H
#define TRANSFORM_NEST_H

#include "ir/toolkit/linear.h"
#include "transform/rules/rules.h"

/* The tape (tape.c) */

/* What one loop keeps: a stack for each value, with a slot for each trip. */
typedef struct {
  ir_op *loop;
  int position;        /* among its carried values: the slot of the current trip */
  ir_values kept;      /* values of the body */
  ir_values stand_ins; /* what the backward pass reads, until the stacks are laid */
  ir_op *cursor;       /* stands in for the loop's first slot, if its length varies; else NULL */
  bool is_packed;      /* it, or a loop around it, has a cursor */
  double slots;        /* at most, for one trip of the loop whose tape this is */
} ad_shelf;

typedef BASE_LIST(ad_shelf) ad_tape;

/* A region that is being reversed. */
typedef struct ad_nest {
  ir_value *position; /* of the innermost loop around it */
  ad_tape *tape;      /* of the loops inside that one */
  base_map restored;  /* by storage: the same array in the region's backward pass */
  base_map *arrays;   /* by storage, for the whole nest: what undo.c has decided */
  ir_linears *known;
} ad_nest;

/* How many trips of its loop a tape has room for. */
typedef struct {
  int64_t fixed, packed;
} ad_room;

/* An array of `capacity` items, none of which is read before it is written. */
ir_value *ad_blank_stack(ir_builder *b, const ir_value *like, int64_t capacity);
ad_shelf ad_shelf_of(const ir_builder *b, ir_op *loop, int position, ir_values kept);
/* For one trip, on the shelves that are packed or on those that are not. */
double ad_tape_bytes(ad_tape tape, bool is_packed);
/* Moves the tape of a loop, whose own shelf is the last, to that of the loop around it. */
void ad_tape_join(const ir_builder *b, ad_nest *outer, ad_tape tape, int64_t most, bool varies);
/* Builds the stacks at `b`, has the loops behind `b` fill them, and maps the stand-ins to them. If
 * `stops` is not NULL, that loop learns to end when the tape might not hold another of its trips.
 */
void ad_tape_lay(ir_builder *b, ad_tape tape, ad_room room, const ad_shelf *stops, base_map *map);

/* Arrays that are updated in place (undo.c) */

enum { AD_SMALL_ARRAY = 64 }; /* elements: a few vectors, which any trip can afford to copy */

/* The value that v is a reshape of, or v. */
ir_value *ad_storage(const ir_value *v);
/* Decides for each array that the loop updates in place, and returns the results of the loop whose
 * updates are to be undone. `outer` may be NULL. */
ir_values ad_choose_undone(const ir_builder *b, const ad_nest *outer, ad_nest *inner, ir_op *loop);
/* Whether v is an array that is overwritten for good, so that what is read of it must be kept. */
bool ad_is_overwritten(const ad_nest *nest, const ir_value *v);
/* What a result of an update, a loop or a branch is an update of; or NULL. */
ir_value *ad_updated_array(const ir_value *result);
/* v as the backward pass has restored it, or NULL. `nest` may be NULL. */
ir_value *ad_restored(ir_builder *b, const ad_nest *nest, const ir_value *v);
void ad_restore(ad_nest *nest, const ir_value *v, ir_value *restored);
/* Undoes the updates from `op` back to the previous loop or branch. */
void ad_undo_updates(ir_builder *b, ad_nest *nest, ir_op *op);
/* Whether one of the op's results is restored, so that the op must be reversed. */
bool ad_must_undo(const ad_nest *nest, const ir_op *op);

/* Trips (trips.c) */

/* Whether the carried value at position i is an integer to which each trip adds a constant. */
bool ad_counts(const ir_block *body, int i, base_scalar *step);
/* At most how often the body runs, by the loop's test; or -1. */
int64_t ad_most_trips(ir_linears *known, const ir_op *loop);
/* The same in a call that does not fail, by the checks in the body. */
int64_t ad_most_checked_trips(ir_linears *known, const ir_op *loop);
/* The number of trips as an i64, from the loop's operands; or NULL if it must be counted. It may be
 * negative, for none. */
ir_value *ad_foreseen_trips(ir_builder *b, ir_linears *known, const ir_op *loop);

#endif
