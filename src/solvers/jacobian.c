/* Sparse Jacobians and Hessians. src/sparse finds the pattern from the program of the product with
 * a vector, and colours it. This builds that program, and then the product for each colour, so it
 * works on IR. */
#include "solvers/jacobian.h"

#include "array/shape.h"
#include "lower/legalize/legalize.h"
#include "sparse/colour.h"
#include "sparse/dependence.h"
#include "text/text.h"
#include "trace/api/ranks.h"
#include "trace/call/cache.h"
#include "trace/object/handle.h"

/* Below this, a dense solve takes under a millisecond, and needs no other library. */
enum { FEWEST_SPARSE_UNKNOWNS = 256 };
/* A pattern with more is refused: its tables alone would take 8 GB. */
enum { MOST_ENTRIES = 1 << 28 };
/* Products of up to this many elements in all are batched. Larger ones take turns, and so reuse
 * their memory. */
enum { MOST_BATCHED = 1 << 16 };

/* The pattern */

/* The product as a function of the vector, and then of `outer`. */
static ir_func *product_program(ir_module *module, const solver_function *f, ir_values *outer) {
  ir_builder *b = trace_builder(), inner = ir_region_builder(b);
  for (int i = 0; i <= f->block->args.len; i++)
    solver_add_argument(&inner, f->block->args.at[i ? i - 1 : 0]);
  ir_value **own = inner.block->args.at;
  const solver_function closed = {f->block, ir_values_of(f->params.len, own + 2)};
  ir_block_add_result(b->module, inner.block,
                      solver_product(&inner, &closed, own[1], own[0], false));

  ir_func *func = ir_func_new(module, "product");
  ir_builder alone = {module, func->body, NULL, func->loc = b->loc};
  for (int i = 0; i < inner.block->args.len; i++) {
    ir_block_add_arg(module, func->body, ir_import_type(module, own[i]->type));
    ir_push(b, outer, NULL);
  }
  base_map map = {.arena = &module->arena};
  const ir_values captures = ir_block_captures(b, inner.block);
  for (int i = 0; i < captures.len; i++) {
    ir_value *v = captures.at[i];
    if (ir_defined_by(v, IR_CONSTANT)) {
      ir_clone_op(&alone, v->op, &map);
      continue;
    }
    base_map_set(&map, v, ir_block_add_arg(module, func->body, ir_import_type(module, v->type)));
    ir_push(b, outer, v);
  }
  ir_block_add_result(module, func->body,
                      ir_inline_block(&alone, inner.block, func->body->args.at, &map)[0]);
  lower_legalize(module, func, ir_types_of(&alone, func->body->args.len, func->body->args.at));
  transform_lower(module, func, &(opt_options){0});
  opt_optimize(module, func, &(opt_options){0});
  return func;
}

static void destroy(void *object) {
  solver_sparsity *s = object;
  trace_release(s->pattern);
  for (int i = 0; i < 2; i++) trace_release(s->colours[i]);
  trace_release(s->sources);
}

static const trace_class solver_sparsity_class = {.noun = "a pattern", .destroy = destroy};

static void digest_text(void *digester, const char *bytes, size_t count) {
  base_digest_add(digester, bytes, count);
}

typedef struct {
  ir_module *module;
  ir_func *product;
  const void **known; /* the elements of the arguments that steer it */
  base_digest digest; /* of both */
  int32_t most;
} question;

/* Has no pattern if that would have more than the most entries. */
static solver_sparsity *analyse(const question *q, bool with_diagonal) {
  solver_sparsity *s = TRACE_NEW(solver_sparsity);
  sparse_pattern p;
  base_arena *temp = base_temp_open();
  if (sparse_find_pattern(temp, q->module, q->product, q->known, q->most, with_diagonal, &p)) {
    const sparse_colouring c = sparse_colour(temp, &p);
    s->colour_counts[0] = c.forward.count, s->colour_counts[1] = c.reverse.count;
    s->colours[0] = trace_retain(array_table(BASE_I32, c.forward.of, p.column_count));
    s->colours[1] =
        trace_retain(array_table(BASE_I32, c.reverse.of, c.reverse.count ? p.row_count : 0));
    s->sources = trace_retain(array_table(BASE_I32, c.sources, p.count));
    s->pattern = trace_retain(array_pattern_new(&p));
  }
  base_temp_close(temp);
  return s;
}

/* A loop's body is traced twice, and a compiled function again and again, so the answer is kept.
 * A pattern serves any limit, and the lack of one only its own. */
static const solver_sparsity *answer_to(const question *q, bool with_diagonal) {
  struct {
    const trace_class *type;
    base_digest digest;
    int32_t with_diagonal, exceeds;
  } key = {&solver_sparsity_class, q->digest, with_diagonal, 0};
  solver_sparsity *s = trace_cache_find(&key, sizeof key);
  key.exceeds = q->most;
  if (s || (s = trace_cache_find(&key, sizeof key))) return s;
  s = analyse(q, with_diagonal);
  if (s->pattern) key.exceeds = 0;
  trace_cache_store(&key, sizeof key, s);
  return s;
}

/* NULL if it has more than `most` entries. */
static const solver_sparsity *sparsity_of(const solver_function *f, int32_t most,
                                          bool with_diagonal) {
  trace_refuse_exchanges(f->block);
  base_arena *temp = base_temp_open();
  ir_module *module = ir_module_in(temp);
  ir_values outer = {0};
  ir_func *product = product_program(module, f, &outer);
  base_digester digester = base_digest_begin();
  text_print_to(module, product, digest_text, &digester);
  const bool *steers = sparse_steering_arguments(temp, module, product);
  const void **known = BASE_NEW(temp, const void *, outer.len);
  trace_variable *fault = trace_here.recorder->fault;
  ir_value *unchecked = fault ? trace_get(fault) : NULL;
  for (int i = 0; i < outer.len; i++) {
    if (!outer.at[i] || !steers[i] || !(known[i] = array_known_elements(outer.at[i]))) continue;
    base_digest_add(&digester, &i, sizeof i);
    base_digest_add(&digester, known[i], ir_type_bytes(outer.at[i]->type));
  }
  const question q = {module, product, known, base_digest_end(&digester), most};
  const solver_sparsity *s = answer_to(&q, false);
  if (s->pattern && with_diagonal && !s->pattern->has_diagonal) s = answer_to(&q, true);
  base_temp_close(temp);
  if (s->pattern && s->pattern->count <= most) return s;
  /* Without a pattern, the indices may change after all. */
  if ((fault = trace_here.recorder->fault))
    trace_set(fault, unchecked ? unchecked : ir_scalar(trace_builder(), BASE_U64, 0));
  return NULL;
}

static const solver_sparsity *required_sparsity(const solver_function *f, bool with_diagonal) {
  const solver_sparsity *s = sparsity_of(f, MOST_ENTRIES, with_diagonal);
  if (!s)
    TRACE_THROW("the Jacobian may have over %d entries\n  hint: look for a sum that reaches every "
                "result, or an index that depends on floats; rg_jvp multiplies by the Jacobian "
                "without forming it",
                MOST_ENTRIES);
  return s;
}

solver_linear_kind solver_choose(const solver_function *f, trace_args tags,
                                 const solver_sparsity **sparsity) {
  const int64_t n = ir_count(f->block->args.at[0]), m = ir_count(f->block->results.at[0]);
  if (trace_tag(tags, "RG_LINEAR_SOLVER")) {
    const solver_linear_kind kind = array_tag_choice(
        tags, "RG_LINEAR_SOLVER", (const char *[]){"dense", "sparse", "gmres", "cg", NULL});
    if (kind == SOLVER_SPARSE) *sparsity = required_sparsity(f, m == n);
    return kind;
  }
  if (n < FEWEST_SPARSE_UNKNOWNS) return SOLVER_DENSE;
  *sparsity = sparsity_of(f, (int32_t)fmin((double)m * (double)n / 10, MOST_ENTRIES), m == n);
  return *sparsity ? SOLVER_SPARSE : SOLVER_DENSE;
}

static void require_real_result(const solver_traced *t) {
  array_require_kind(t->f.block->results.at[0], "the function's result", BASE_KIND_FLOAT);
}

bool solver_is_sparse(rg_fn f, rg_list args, trace_args tags) {
  const solver_traced t = solver_trace(solver_fn_of(f), "the function", solver_arrays_of(args), 1);
  require_real_result(&t);
  const solver_sparsity *sparsity;
  const solver_linear_kind kind = solver_choose(&t.f, tags, &sparsity);
  if (kind > SOLVER_SPARSE) TRACE_THROW("RG_LINEAR_SOLVER must be \"dense\" or \"sparse\" here");
  return kind == SOLVER_SPARSE;
}

/* The values */

/* The products of one side, end to end, in x's type. */
static ir_value *products(ir_builder *b, const solver_function *f, ir_value *x,
                          const solver_sparsity *s, bool reverse) {
  const int32_t count = s->colour_counts[reverse];
  const ir_value *result = f->block->results.at[0], *seed = reverse ? result : x;
  const int64_t size = ir_count(reverse ? x : result);
  ir_value *all = ir_full(b, ir_tensor_type(b->module, ir_dtype(x), &IR_DIMS(count, size)), 0);
  if (!count) return ir_flatten(b, all);
  ir_value *of = array_table_constant(b, s->colours[reverse], ir_shape(seed));
  ir_builder one = ir_region_builder(b);
  ir_value *colour = ir_block_add_arg(b->module, one.block, ir_scalar_type(b->module, BASE_I64));
  ir_value *v =
      ir_convert(&one, ir_compare(&one, IR_EQ, of, array_spread(&one, colour, of)), ir_dtype(seed));
  v = ir_convert(&one, ir_flatten(&one, solver_product(&one, f, x, v, reverse)), ir_dtype(x));
  ir_block_add_result(b->module, one.block, v);
  if (ir_count(all) <= MOST_BATCHED) {
    colour = ir_iota(b, BASE_I64, &IR_DIMS(count), 0);
    v = transform_vmap(b, one.block, &colour, &(int){0}, count, &(bool){0})[0];
    return ir_flatten(b, ir_broadcast(b, v, ir_shape(all)));
  }
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &all));
  v = ir_inline_block(&loop.body, one.block, &loop.counter, NULL)[0];
  loop.state[0] = ir_stack_set(&loop.body, loop.state[0], loop.counter, v);
  return ir_flatten(b, ir_counted_end(&loop, ir_index(b, count))->out[0]);
}

ir_value *solver_sparse_values(ir_builder *b, const solver_sparsity *s, const solver_function *f,
                               ir_value *x) {
  ir_value *sides[] = {products(b, f, x, s, false), products(b, f, x, s, true)};
  ir_value *all = ir_concatenate(b, 2, sides, 0);
  if (!s->pattern->count) return all;
  return ir_take_at(b, all, array_table_constant(b, s->sources, &IR_DIMS(s->pattern->count)), 0);
}

/* The public functions */

/* The call's data gets the pattern, retained. */
static trace_arrays build(const solver_call *c) {
  array_pattern **found = c->data;
  const solver_traced t = solver_trace(c->f, "the function", c->args, 1);
  require_real_result(&t);
  const solver_sparsity *s = required_sparsity(&t.f, false);
  trace_release(*found);
  *found = trace_retain(s->pattern);
  ir_value *x = trace_read(c->args.at[0]);
  solver_check_at(&t, x);
  const trace_arrays results = trace_arrays_new(1);
  results.at[0] = trace_traced(solver_sparse_values(trace_builder(), s, &t.f, x));
  return results;
}

static void *jacobian(const trace_call *c) {
  static const solver_kind kind = {"", BASE_KIND_FLOAT, .build = build};
  trace_array *values =
      solver_apply(&kind, trace_fn_arg(c->args.at[0]), c->args.at[1], c->tags, c->data).at[0];
  return array_sparse_new(*(array_pattern **)c->data, values);
}

rg_sparse(rg_sparse_jacobian)(rg_fn f, rg_arg x, int count, const rg_arg *args) {
  array_pattern *found = NULL;
  const rg_sparse a = TRACE_MAKE(rg_sparse, jacobian, .args = TRACE_ARGS(f, x),
                                 .tags = {count, args}, .data = &found);
  trace_release(found);
  return a;
}

rg_sparse(rg_sparse_hessian)(rg_fn f, rg_arg x, int count, const rg_arg *args) {
  TRACE_COMPOSITE;
  return rg_keep((rg_sparse_jacobian)(rg_grad(f), x, count, args));
}
