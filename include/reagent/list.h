/* Lists of arrays, and the arrays of a struct. */
#ifndef REAGENT_LIST_H
#define REAGENT_LIST_H

#include "core.h"

/* Lists */

/* A list of the given arrays. A list among them gives all of its own.
 *
 *   rg_list results = rg_list_of(loss, accuracy);
 */
RG_API rg_list rg_list_of(int count, const rg_arg *items);
#define rg_list_of(...) RG_CALL_ALL_(rg_list_of, __VA_ARGS__)

/* A list of the `count` arrays of a C array. */
RG_API rg_list rg_list_from(const rg_array *arrays, int count);
#define rg_list_from(...) RG_CALL_(rg_list_from, (RG_P_, RG_P_), __VA_ARGS__)

/* The number of arrays in the list, or -1 on failure. */
RG_API int rg_count(rg_list list);
#define rg_count(...) RG_CALL_(rg_count, (RG_P_), __VA_ARGS__)

/* A new handle to the array at `index`: no copy. A negative index counts from the end. */
RG_API rg_array rg_get(rg_list list, int index);
#define rg_get(...) RG_CALL_(rg_get, (RG_P_, RG_P_), __VA_ARGS__)

/* The name of the array at `index`, such as "layers.0.w", or NULL if the list has no names. It
 * lasts as long as the list. */
RG_API const char *rg_name(rg_list list, int index);
#define rg_name(...) RG_CALL_(rg_name, (RG_P_, RG_P_), __VA_ARGS__)

/* Structs
 *
 * A compiled function captures the arrays of any struct without these. They name a struct's arrays
 * for gradients, optimisers and checkpoint files. */

/* A walk over a struct's members. */
typedef struct rg_visitor rg_visitor;

/* Tells the visitor of each member of the struct at `self`. RG_STRUCT writes one. */
typedef void rg_describe(const void *self, rg_visitor *visitor);

/* Visits `count` arrays, or one without a number in its name if `count` is -1. A zeroed handle is
 * skipped. */
RG_API void rg_visit_arrays(rg_visitor *visitor, const char *name, const rg_array *arrays,
                            int64_t count);

/* Visits `count` structs of `size` bytes each, or one without a number in its name if `count` is
 * -1. NULL is skipped. */
RG_API void rg_visit_structs(rg_visitor *visitor, const char *name, const void *structs,
                             size_t size, int64_t count, rg_describe *describe);

/* Visits an object that only rg_state lists. A zeroed handle is skipped. */
RG_API void rg_visit_state(rg_visitor *visitor, const char *name, uint64_t id);

/* The arrays of a struct, by name, in the order of its description. */
RG_API rg_list rg_leaves(rg_describe *describe, const void *self);
#define RG_LEAVES(Type, self) RG_CALL_(rg_leaves, (RG_P_, RG_P_), RG_DESCRIBED_(Type, self))

/* The same, and the arrays inside its RG_STATE_OF members: all that a checkpoint holds. */
RG_API rg_list rg_state(rg_describe *describe, const void *self);
#define RG_STATE(Type, self) RG_CALL_(rg_state, (RG_P_, RG_P_), RG_DESCRIBED_(Type, self))

#define RG_DESCRIBED_(Type, self) &rg_describe_##Type, rg_pointer_to_##Type(self)

/* Describes a struct type, at file scope, by a list of the member macros below.
 *
 *   RG_STRUCT(Layer, RG_ARRAY(w), RG_ARRAY(b));
 *   RG_STRUCT(Model, RG_NESTED_N(layers, Layer, RG_FIELD(depth)));
 */
#define RG_STRUCT(Type, ...)                                                                       \
  __attribute__((unused)) static inline const void *rg_pointer_to_##Type(const Type *rg_self_) {   \
    return rg_self_;                                                                               \
  }                                                                                                \
  __attribute__((unused)) static inline void rg_describe_##Type(const void *rg_untyped_,           \
                                                                rg_visitor *rg_visitor_) {         \
    const Type *rg_self_ = (const Type *)rg_untyped_;                                              \
    __VA_ARGS__;                                                                                   \
  }                                                                                                \
  struct rg_described_##Type

/* A member that is an array. */
#define RG_ARRAY(member) rg_visit_arrays(rg_visitor_, #member, &rg_self_->member, -1)

/* A member that is a C array of `count` arrays, or points to them. */
#define RG_ARRAY_N(member, count) rg_visit_arrays(rg_visitor_, #member, rg_self_->member, count)

/* A member that is a described struct. */
#define RG_NESTED(member, Type) RG_VISIT_STRUCTS_(#member, &rg_self_->member, Type, -1)

/* A member that points to one described struct, or is NULL. */
#define RG_POINTER(member, Type) RG_VISIT_STRUCTS_(#member, rg_self_->member, Type, -1)

/* A member that is a C array of `count` described structs, or points to them. */
#define RG_NESTED_N(member, Type, count) RG_VISIT_STRUCTS_(#member, rg_self_->member, Type, count)

/* A member that is saved and not trained: a generator, an optimiser, a list or an array. */
#define RG_STATE_OF(member) rg_visit_state(rg_visitor_, #member, rg_self_->member.id)

/* The value of another member, as a count. */
#define RG_FIELD(member) (rg_self_->member)

#define RG_VISIT_STRUCTS_(name, structs, Type, count)                                              \
  rg_visit_structs(rg_visitor_, name, rg_pointer_to_##Type(structs), sizeof(Type), count,          \
                   rg_describe_##Type)

#endif
