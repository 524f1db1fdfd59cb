/* StableHLO as text: the parser and the printer. Both throw (base/error.h). */
#ifndef TEXT_TEXT_H
#define TEXT_TEXT_H

#include "ir/ir.h"

typedef struct {
  const char *bytes; /* need no terminator, and are not kept */
  size_t size;
  const char *file;   /* for locations, which point to a copy in the module; may be NULL */
  int32_t first_line; /* the line of the file on which the bytes start; 0 means 1 */
} text_source;

/* Adds the source's functions to the module, checking each op as it is built. A function is public
 * unless it says otherwise. Tuples are flattened, in a function's signature too. Returns @main, or
 * else the only public function, or else NULL.
 *
 * The source may also be bytecode, or an export that JAX has serialised. If that carries JAX's VJP,
 * `with_vjp` makes it the entry's derivative. */
ir_func *text_parse_any(ir_module *module, const text_source *source, bool with_vjp);
static inline ir_func *text_parse(ir_module *module, const text_source *source) {
  return text_parse_any(module, source, false);
}

/* Takes the text piece by piece. It may throw. */
typedef void text_sink(void *context, const char *bytes, size_t count);

/* Prints every function of the module, as plain StableHLO, in constant memory beyond a name for
 * each value. If `entry` is given it comes first, as the public @main, and the rest are private. */
void text_print_to(const ir_module *module, const ir_func *entry, text_sink *sink, void *context);
/* The same text, terminated, in the arena. */
base_text text_print(base_arena *arena, const ir_module *module, const ir_func *entry);

/* By value id, the N of the name %N or %argN that the value has in that text. */
const int *text_value_numbers(base_arena *arena, const ir_module *module, const ir_func *entry);

/* Entries for dictionaries of attributes, without their braces. Any of them may be NULL. */
typedef struct {
  const char *module, *const *args, *const *results;
} text_annotations;

/* The same with annotations on the module and on @main, and with each token as the bool that
 * stands for it in memory. */
base_text text_print_for_device(base_arena *arena, const ir_module *module, const ir_func *entry,
                                const text_annotations *annotations);
/* Appends a sharding as Shardy writes it: <mesh<["m0"=2]>, [{"m0"}, {}]>. */
void text_put_sharding(base_text *text, const ir_sharding_attrs *sharding);

#endif
