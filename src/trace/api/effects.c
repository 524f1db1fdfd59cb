/* rg_print, rg_assert, and the user's own routines. In a trace, a print or a routine is a custom
 * call that carries its host function, and an assertion is a check. */
#include "io/print.h"
#include "ir/toolkit/lengths.h"
#include "trace/api/fn.h"
#include "trace/api/op.h"
#include "trace/call/tapes.h"
#include "trace/record/premises.h"

#include <stdio.h>
#include <string.h>

typedef struct {
  const char *target;
  bool has_side_effect;
  ir_routine routine; /* its context is a trace_routine_context, which is copied */
} host_op;

static ir_op *build_host_op(const host_op *host, int in_count, ir_value *const *in, int out_count,
                            const ir_type *const *types) {
  ir_builder *b = trace_builder();
  base_arena *arena = &b->module->arena;
  ir_routine *routine = base_arena_copy(arena, &host->routine, 1, sizeof *routine);
  const trace_routine_context *context = routine->context;
  routine->context = base_arena_copy(arena, context, 1, context->size);
  const ir_custom_attrs attrs = {host->target, host->has_side_effect, .routine = routine};
  return ir_build(b, &(ir_spec){IR_CUSTOM_CALL, in_count, out_count, .in = in, .attrs = &attrs,
                                .types = types});
}

static void require_fixed(trace_array *array) {
  for (int k = 0; k < array->rank; k++) trace_require_fixed(&IR_DIMS(trace_size_of(array, k)));
}

/* Printing */

typedef struct {
  trace_routine_context head;
  char label[]; /* with its separator */
} printer;

typedef struct {
  const printer *printer;
  int count;
  const base_tensor *tensors; /* the array, and then the ends of each of its levels */
} printout;

/* Entries `start` to `stop` of what a level has: rows, or beyond the last level, values. */
static void put_entries(base_text *text, const printout *p, int level, int64_t start,
                        int64_t stop) {
  enum { MOST_ROWS = 100, EDGE = 3 };
  if (level == p->count) {
    base_tensor values = p->tensors[0];
    int64_t shape[BASE_MAX_RANK];
    values.shape = memcpy(shape, values.shape, values.rank * sizeof *shape);
    shape[0] = stop - start;
    values.data =
        (char *)values.data + start * base_shape_bytes(values.dtype, values.rank - 1, shape + 1);
    io_print(text, &values);
    return;
  }
  const int32_t *ends = p->tensors[level].data;
  base_text_put(text, "{");
  for (int64_t i = start; i < stop; i++) {
    if (stop - start > MOST_ROWS && i == start + EDGE) {
      base_text_format(text, "\n%*s...", level, "");
      i = stop - EDGE;
    }
    if (i > start) base_text_format(text, "\n%*s", level, "");
    put_entries(text, p, level + 1, i ? ends[i - 1] : 0, ends[i]);
  }
  base_text_put(text, "}");
}

static void write_printout(void *context) {
  const printout *p = context;
  base_text text = {.arena = base_temp_open()};
  base_text_put(&text, p->printer->label);
  if (p->count == 1) io_print(&text, p->tensors);
  if (p->count > 1) put_entries(&text, p, 1, 0, p->tensors[1].shape[0]);
  base_text_put(&text, "\n");
  if (fwrite(text.at, 1, text.len, stdout) != text.len)
    base_throw(BASE_IO, BASE_NOWHERE, "cannot write to stdout");
}

static bool run_printer(void *context, int in_count, const base_tensor *in, int out_count,
                        const base_tensor *out, base_error *error) {
  (void)out_count;
  (void)out;
  return base_protect(error, write_printout, &(printout){context, in_count, in});
}

/* It gets the elements as a vector that goes on beyond them, and then each size of their shape. */
static bool run_sized_printer(void *context, int in_count, const base_tensor *in, int out_count,
                              const base_tensor *out, base_error *error) {
  int64_t shape[BASE_MAX_RANK];
  for (int k = 1; k < in_count; k++) shape[k - 1] = *(const int64_t *)in[k].data;
  const base_tensor real = {in->dtype, in_count - 1, shape, in->data};
  return run_printer(context, 1, &real, out_count, out, error);
}

static void print_sized(const printer *p, ir_value *x) {
  ir_builder *b = trace_builder();
  const int64_t bound = trace_bound_size(ir_count(x), transform_has_costly_steps(ir_count(x)));
  ir_value *in[1 + BASE_MAX_RANK] = {ir_resized(b, ir_flatten(b, x), &IR_DIMS(bound), true)};
  for (int k = 0; k < ir_rank(x); k++) in[1 + k] = ir_length(b, ir_dim(x, k));
  build_host_op(&(host_op){"rg_print", true, {run_sized_printer, .context = (void *)p}},
                1 + ir_rank(x), in, 0, NULL);
}

static const printer *printer_for(trace_args tags) {
  const rg_arg *tag = trace_tag(tags, "RG_LABEL");
  const char *label = tag ? trace_format("%s: ", trace_string(*tag, "RG_LABEL")) : "";
  const size_t size = sizeof(printer) + strlen(label) + 1;
  printer *p = trace_scratch(size, 1);
  p->head.size = size;
  memcpy(p->label, label, strlen(label) + 1);
  return p;
}

static void print(const trace_call *c) {
  trace_check_tags(c->tags, "RG_LABEL");
  const rg_arg given = c->args.at[0];
  trace_array *x = trace_is_scalar(given) ? trace_operand_arg(given) : trace_any_array_arg(given);
  const printout p = {printer_for(c->tags), 1 + trace_depth(x), NULL};
  trace_array *arrays[BASE_MAX_RANK] = {x};
  for (int i = 1; i < p.count; i++) arrays[i] = trace_ends(x, i - 1);
  if (trace_here.recorder) {
    ir_value *in[BASE_MAX_RANK] = {trace_read(x)};
    if (p.count == 1 && ir_is_symbolic(ir_count(in[0])) && !trace_here.recorder->maps_rows) {
      print_sized(p.printer, in[0]);
      return;
    }
    for (int i = 0; i < p.count; i++) {
      require_fixed(arrays[i]);
      in[i] = trace_read(arrays[i]);
    }
    build_host_op(&(host_op){"rg_print", true, {run_printer, .context = (void *)p.printer}},
                  p.count, in, 0, NULL);
    return;
  }
  trace_require_contents(x);
  base_tensor tensors[BASE_MAX_RANK];
  for (int i = 0; i < p.count; i++)
    tensors[i] = (base_tensor){arrays[i]->dtype, arrays[i]->rank, arrays[i]->shape,
                               (void *)trace_dense(arrays[i])};
  write_printout(&(printout){p.printer, p.count, tensors});
}

rg_status(rg_print)(rg_arg x, int count, const rg_arg *tags) {
  return TRACE_DO(print, .args = TRACE_ARGS(x), .tags = {count, tags});
}

/* Assertions */

static void assert_all(const trace_call *c) {
  rg_arg given = c->args.at[0];
  if (!given.tag && given.kind == RG_KIND_INT) given.kind = RG_KIND_BOOL;
  trace_array *condition = trace_operand_arg(given);
  const char *message = trace_string(c->args.at[1], "the message");
  if (condition->dtype != BASE_BOOL)
    TRACE_THROW("the condition is %s, and must be bool", trace_array_str(condition));
  if (trace_here.recorder) {
    trace_check(ir_unary(trace_builder(), IR_NOT, trace_read(condition)), NULL, "%s", message);
    return;
  }
  trace_require_contents(condition);
  if (memchr(trace_dense(condition), 0, condition->count)) TRACE_THROW("%s", message);
}

rg_status(rg_assert)(rg_arg condition, const char *message) {
  return TRACE_DO(assert_all, .args = TRACE_ARGS(condition, message));
}

/* Routines */

typedef struct {
  trace_routine_context head;
  rg_routine *routine;
  rg_cuda_launcher *launcher; /* instead */
  void *context;
  const char *file;
  int32_t line;
  int16_t column_major, pure;
} routine_call;

/* Under RG_COL_MAJOR the tensors are transposed, and the routine sees the shapes that they had. */
static rg_buffer buffer_of(const base_tensor *tensor, bool column_major, int64_t *shape) {
  rg_buffer buffer = {tensor->data, shape, 1, tensor->rank, trace_public_dtype(tensor->dtype)};
  for (int k = 0; k < tensor->rank; k++) {
    shape[k] = tensor->shape[column_major ? tensor->rank - 1 - k : k];
    buffer.size *= shape[k];
  }
  return buffer;
}

/* Only a launcher has a stream. */
static bool call_user(void *context, void *stream, int in_count, const base_tensor *in,
                      int out_count, const base_tensor *out, base_error *error) {
  const routine_call *call = context;
  const int count = in_count + out_count;
  rg_buffer buffers[count + 1];
  int64_t shapes[count + 1][BASE_MAX_RANK];
  for (int i = 0; i < count; i++)
    buffers[i] =
        buffer_of(i < in_count ? &in[i] : &out[i - in_count], call->column_major, shapes[i]);
  const char *name = trace_here.name;
  trace_here.name = NULL;
  const int status =
      call->launcher
          ? call->launcher(call->context, stream, in_count, buffers, out_count, buffers + in_count)
          : call->routine(call->context, in_count, buffers, out_count, buffers + in_count);
  trace_here.name = name;
  return status == 0 ||
         base_fail(error, BASE_INVALID, (base_loc){call->file, call->line, 0}, "%s returned %d",
                   call->launcher ? "rg_cuda_call: the launcher" : "rg_host_call: the routine",
                   status);
}

static bool run_routine(void *context, int in_count, const base_tensor *in, int out_count,
                        const base_tensor *out, base_error *error) {
  const routine_call *call = context;
  if (call->launcher)
    return base_fail(
        error, BASE_UNSUPPORTED, (base_loc){call->file, call->line, 0},
        "rg_cuda_call needs the cuda back end\n  hint: call rg_set_backend(\"cuda\") first");
  if (!call_user(context, NULL, in_count, in, out_count, out, error)) return false;
  return call->pure || !trace_here.tapes ||
         trace_here.hooks.tapes->routine(
             &(trace_routine_run){context, in_count, out_count, in, out}, error);
}

enum { MOST_ROUTINE_ARRAYS = 256 };

typedef struct {
  trace_fn fn;
  routine_call call;
  trace_arrays like;
} host_fn;

static ir_value *in_routine_order(const host_fn *f, ir_value *value) {
  ir_dims reversed = {0};
  for (int axis = ir_rank(value) - 1; axis >= 0; axis--) ir_dims_push(&reversed, axis);
  return f->call.column_major ? ir_transpose(trace_builder(), value, &reversed) : value;
}

static trace_arrays apply_routine(trace_fn *fn, trace_arrays args) {
  const host_fn *f = (host_fn *)fn;
  ir_value **in = TRACE_SCRATCH(ir_value *, args.count);
  const ir_type **types = TRACE_SCRATCH(const ir_type *, f->like.count);
  for (int i = 0; i < args.count; i++) in[i] = in_routine_order(f, trace_read(args.at[i]));
  for (int i = 0; i < f->like.count; i++) {
    const trace_array *like = f->like.at[i];
    ir_dims shape = trace_shape(like);
    for (int k = 0; f->call.column_major && k < shape.len; k++)
      shape.at[k] = like->shape[shape.len - 1 - k];
    types[i] = ir_tensor_type(trace_builder()->module, like->dtype, &shape);
  }
  const host_op host = {f->call.launcher ? "rg_cuda_call" : "rg_host_call",
                        !f->call.pure,
                        {run_routine, (void *)&f->call, f->call.launcher ? call_user : NULL}};
  const ir_op *op = build_host_op(&host, args.count, in, f->like.count, types);
  trace_arrays results = trace_arrays_new(f->like.count);
  for (int i = 0; i < results.count; i++)
    results.at[i] = trace_traced(in_routine_order(f, op->out[i]));
  return results;
}

static trace_arrays routine_arrays(rg_arg given) {
  const trace_arrays arrays = trace_splice(TRACE_ARGS(given), false);
  if (arrays.count > MOST_ROUTINE_ARRAYS)
    TRACE_THROW("a routine takes or returns at most %d arrays", MOST_ROUTINE_ARRAYS);
  for (int i = 0; i < arrays.count; i++) {
    trace_refuse_ragged(arrays.at[i]);
    require_fixed(arrays.at[i]);
  }
  return arrays;
}

static routine_call call_of(const trace_call *c) {
  routine_call call = *(routine_call *)c->data;
  if (!call.routine && !call.launcher) TRACE_THROW("the routine is NULL");
  call.head.size = sizeof call;
  call.file = trace_here.loc.file;
  call.line = trace_here.loc.line;
  call.column_major = trace_tag(c->tags, "RG_COL_MAJOR") != NULL;
  return call;
}

static void *host_call(const trace_call *c) {
  static const trace_fn_kind kind = {apply_routine, .needs_trace = true};
  const bool launches = ((routine_call *)c->data)->launcher;
  trace_check_tags(c->tags, launches ? "RG_COL_MAJOR" : "RG_PURE RG_COL_MAJOR");
  host_fn *f = trace_fn_new(&kind, sizeof *f, NULL);
  f->call = call_of(c);
  f->call.pure = launches || trace_tag(c->tags, "RG_PURE");
  f->like = routine_arrays(c->args.at[1]);
  return trace_list_new(trace_fn_call(&f->fn, routine_arrays(c->args.at[0])));
}

rg_list(rg_host_call)(rg_routine *routine, void *context, rg_arg inputs, rg_arg outputs_like,
                      int count, const rg_arg *tags) {
  routine_call call = {.routine = routine, .context = context};
  return TRACE_MAKE(rg_list, host_call, .args = TRACE_ARGS(inputs, outputs_like),
                    .tags = {count, tags}, .data = &call);
}

rg_list(rg_cuda_call)(rg_cuda_launcher *launcher, void *context, rg_arg inputs, rg_arg outputs_like,
                      int count, const rg_arg *tags) {
  routine_call call = {.launcher = launcher, .context = context};
  return TRACE_MAKE(rg_list, host_call, .args = TRACE_ARGS(inputs, outputs_like),
                    .tags = {count, tags}, .data = &call);
}

/* Executables keep the routine that they were compiled with, so a registration is never freed. */
typedef struct registration {
  routine_call call;
  struct registration *older;
} registration;

static registration *registrations; /* under the lock */

static void register_target(const trace_call *c) {
  trace_check_tags(c->tags, NULL);
  const char *name = trace_string(c->args.at[0], "the name");
  const routine_call call = call_of(c);
  registration *kept = base_alloc(sizeof *kept);
  if (!kept) base_throw_no_memory();
  trace_lock();
  *kept = (registration){call, registrations};
  registrations = kept;
  trace_unlock();
  base_error error = {0};
  if (!compile_register_target(name, (ir_routine){run_routine, .context = &kept->call}, &error))
    base_rethrow(&error);
}

rg_status(rg_register_target)(const char *name, rg_routine *routine, void *context, int count,
                              const rg_arg *tags) {
  routine_call call = {.routine = routine, .context = context};
  return TRACE_DO(register_target, .args = TRACE_ARGS(name), .tags = {count, tags}, .data = &call);
}
