/* The graph of which value flows into which, through regions too, and facts spread along it. */
#ifndef TRANSFORM_FLOW_H
#define TRANSFORM_FLOW_H

#include "transform/emit.h"

typedef enum {
  AD_VARIED = 1 << 0,         /* has a derivative by an input */
  AD_USEFUL = 1 << 1,         /* an output has a derivative by it */
  AD_AFTER_OVERFLOW = 1 << 2, /* comes after an op that may overflow, as exp does */
  AD_AFTER_POLE = 1 << 3,
  AD_SINGULAR = AD_AFTER_OVERFLOW | AD_AFTER_POLE, /* either, so it may not be finite */
  AD_MASKED = 1 << 4,      /* a select, a maximum or the like may discard it */
  AD_SELECTED = 1 << 5,    /* a select may discard it */
  AD_BEFORE_POLE = 1 << 6, /* its cotangent may not be finite */
  AD_BEFORE_ROOT = 1 << 7, /* the same, even where all values are */
  AD_LINEAR = 1 << 8,      /* is a tangent or a cotangent */
  AD_BATCHED = 1 << 9,     /* differs between lanes */
  AD_NEEDED = 1 << 10,     /* an output is computed from it */
  AD_FROM_ABOVE = 1 << 11, /* at its kink, it has the slope of the side above */
  AD_FROM_BELOW = 1 << 12,
} ad_fact;

typedef struct {
  base_map nodes; /* by value, or by op where all its operands flow into all its results */
  BASE_LIST(struct ad_node *) all;
} ad_flow;

/* The graph of the range. Values from outside it are in the graph as sources. It starts with
 * the facts from AD_AFTER_OVERFLOW to AD_BEFORE_ROOT on the values at the ops that cause them. */
ad_flow ad_flow_of(base_arena *arena, const ir_builder *b, ad_range range);
void ad_flow_connect(ad_flow *flow, const ir_value *from, const ir_value *to);
void ad_flow_mark(ad_flow *flow, const ir_value *value, unsigned facts);
/* Spreads the fact from the values that have it, in its own direction, in linear time. */
void ad_flow_spread(ad_flow *flow, ad_fact fact);
/* Marks as needed what the block's effects read, and what decides whether they run. */
void ad_need_effects(const ir_builder *b, ad_flow *flow, const ir_block *block);
/* A value that the graph has not seen has no facts. */
unsigned ad_flow_facts(const ad_flow *flow, const ir_value *value);

#endif
