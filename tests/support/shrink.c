/* Checks a generated program against the reference, and shrinks one that disagrees.
 *
 * Shrinking tries two cuts on every value: to return it alone, and to take it as an argument. */
#include "ir/build.h"
#include "support/generate.h"
#include "support/random.h"
#include "text/text.h"

#include <math.h>
#include <stdio.h>

typedef struct {
  test_recipe recipe;
  const compile_options *options;
  const ir_func *program;
  base_text *report; /* NULL, or where the inputs and the difference go */
  bool agrees;
} trial;

static void *array_for(base_arena *arena, const ir_value *v) {
  return base_arena_own_blob(arena, base_blob_new(ir_type_bytes(v->type) + 1))->data;
}

static void describe(base_text *report, const char *label, int index, const ir_value *v,
                     const void *data) {
  base_text_format(report, "// %s %d:", label, index);
  for (int64_t i = 0; i < ir_count(v); i++) {
    base_scalar x = base_load(ir_dtype(v), data, i);
    if (base_is(ir_dtype(v), BASE_KIND_INEXACT))
      base_text_format(report, " %.9g", x.re);
    else
      base_text_format(report, " %lld", (long long)x.i);
    if (base_is(ir_dtype(v), BASE_KIND_COMPLEX)) base_text_format(report, "%+.9gi", x.im);
  }
  base_text_put(report, "\n");
}

static void **run(base_arena *arena, const ir_func *program, const compile_options *options,
                  void **args) {
  ir_module *module = ir_module_in(arena);
  ir_executable *executable =
      compile_executable(module, ir_import_func(module, program), options, NULL);
  base_arena_own(arena, ir_executable_free, executable);
  const ir_values *returned = &program->body->results;
  void **results = BASE_NEW(arena, void *, returned->len);
  for (int i = 0; i < returned->len; i++) results[i] = array_for(arena, returned->at[i]);
  void *work = base_arena_own_blob(arena, base_blob_new(executable->work_bytes + 1))->data;
  base_error error = {0};
  if (!executable->run(executable, args, results, work, &error)) base_rethrow(&error);
  return results;
}

static bool same_float(test_floats floats, double a, double b) {
  if (isnan(a) || isnan(b)) return isnan(a) && isnan(b);
  return a == b && (floats == TEST_FINITE_FLOATS || !signbit(a) == !signbit(b));
}

static bool same_array(test_floats floats, const ir_value *v, const void *x, const void *y) {
  for (int64_t i = 0; i < ir_count(v); i++) {
    base_scalar a = base_load(ir_dtype(v), x, i), b = base_load(ir_dtype(v), y, i);
    if (base_is(ir_dtype(v), BASE_KIND_INEXACT) ? !same_float(floats, a.re, b.re) : a.u != b.u)
      return false;
    if (base_is(ir_dtype(v), BASE_KIND_COMPLEX) && !same_float(floats, a.im, b.im)) return false;
  }
  return true;
}

static void compare_runs(void *context) {
  trial *t = context;
  base_arena *arena = base_temp_open();
  const ir_block *body = t->program->body;
  void **args = BASE_NEW(arena, void *, body->args.len);
  for (int i = 0; i < body->args.len; i++) {
    uint64_t state = base_hash_word(t->recipe.seed, i);
    test_fill(&state, t->recipe.floats, body->args.at[i]->type,
              args[i] = array_for(arena, body->args.at[i]));
    if (t->report) describe(t->report, "argument", i, body->args.at[i], args[i]);
  }
  void **expected =
      run(arena, t->program, &(compile_options){.backend = COMPILE_INTERP, .no_opt = true}, args);
  void **actual = run(arena, t->program, t->options, args);
  t->agrees = true;
  for (int i = 0; i < body->results.len; i++) {
    if (same_array(t->recipe.floats, body->results.at[i], actual[i], expected[i])) continue;
    t->agrees = false;
    if (t->report) describe(t->report, "expected", i, body->results.at[i], expected[i]);
    if (t->report) describe(t->report, "     got", i, body->results.at[i], actual[i]);
  }
  base_temp_close(arena);
}

static bool agrees(trial t) {
  base_error error = {0};
  if (base_protect(&error, compare_runs, &t)) return t.agrees;
  if (t.report) base_text_format(t.report, "// %s\n", base_error_text(&error));
  base_error_clear(&error);
  return false;
}

/* Shrinking */

static void drop_unused(ir_func *program) {
  for (bool dropped = true; dropped;) {
    dropped = false;
    ir_count_uses(program->body);
    IR_FOR_OPS (op, program->body) {
      int uses = 0;
      for (int i = 0; i < op->out_count; i++) uses += op->out[i]->uses;
      if (uses == 0) ir_op_unlink(op);
      dropped |= uses == 0;
    }
  }
}

/* A copy of the program with one cut made; NULL past the last cut. */
static ir_func *cut(ir_module *module, const ir_func *program, int which) {
  ir_func *copy = ir_func_new(module, "main");
  ir_builder b = {.module = module, .block = copy->body};
  base_map map = {.arena = &module->arena};
  const ir_block *body = program->body;
  for (int i = 0; i < body->args.len; i++)
    base_map_set(&map, body->args.at[i],
                 ir_block_add_arg(module, copy->body, body->args.at[i]->type));
  int position = which / 2;
  ir_value *returned = NULL;
  for (const ir_op *op = body->first; op; op = op->next) {
    ir_clone_op(&b, op, &map);
    for (int i = 0; i < op->out_count; i++) {
      if (position-- != 0) continue;
      if (which % 2)
        base_map_set(&map, op->out[i], ir_block_add_arg(module, copy->body, op->out[i]->type));
      else
        returned = op->out[i];
    }
  }
  for (int i = 0; i < (returned ? 1 : body->results.len); i++)
    ir_block_add_result(module, copy->body,
                        ir_mapped(&map, returned ? returned : body->results.at[i]));
  drop_unused(copy);
  return position < 0 ? copy : NULL;
}

/* A loop's start or bound must stay what it is, or the loop may not end. */
static bool changes_a_loop(const ir_func *before, const ir_func *after) {
  if (after->body->args.len == before->body->args.len) return false;
  const ir_value *added = after->body->args.at[after->body->args.len - 1];
  return ir_rank(added) == 0 && ir_dtype(added) == BASE_I32;
}

static int64_t size_of(const ir_func *program) {
  return ir_count_ops(program->body) + program->body->results.len;
}

static void shrink(ir_module *module, trial *t) {
  for (int64_t size = INT64_MAX; size_of(t->program) < size;) {
    size = size_of(t->program);
    trial smaller = *t;
    for (int which = 0; (smaller.program = cut(module, t->program, which)); which++)
      if (size_of(smaller.program) < size_of(t->program) &&
          !changes_a_loop(t->program, smaller.program) && !agrees(smaller))
        *t = smaller;
  }
}

static void check(void *context) {
  trial *t = context;
  base_arena *arena = base_temp_open();
  ir_module *module = ir_module_in(arena), *printed = ir_module_in(arena);
  t->program = test_generate(module, t->recipe);
  if (!agrees(*t)) {
    shrink(module, t);
    base_text report = text_print(arena, printed, ir_import_func(printed, t->program));
    t->report = &report;
    agrees(*t);
    fprintf(stderr, "// seed %llu, floats %d\n%s\n", (unsigned long long)t->recipe.seed,
            t->recipe.floats, report.at);
  } else {
    t->agrees = true;
  }
  base_temp_close(arena);
}

bool test_agrees(test_recipe recipe, const compile_options *options) {
  trial t = {.recipe = recipe, .options = options};
  base_error error = {0};
  if (!base_protect(&error, check, &t))
    fprintf(stderr, "seed %llu: %s\n", (unsigned long long)recipe.seed, base_error_text(&error));
  base_error_clear(&error);
  return t.agrees;
}
