/* Reads and builds the custom calls of LAPACK routines. */
#include "ir/lapack.h"

#include <stdlib.h>
#include <string.h>

static const base_dtype lapack_dtypes[] = {BASE_F32, BASE_F64, BASE_C64, BASE_C128};

/* The largest matrix of a routine whose workspace, of about 5 n², is indexed by 32-bit integers. */
enum { LARGEST_WITH_SQUARE_WORK = 20000 };

/* A flag in a call's configuration is one of two letters, as a ui8, or else a bool. A transposition
 * and the mode of an SVD each have a third letter, which sets a second flag as well. */
typedef struct {
  base_lapack_routine routine;
  const char *name, *letters; /* for no, for yes, and for both; NULL for a bool */
  size_t first, second;
} flag;

#define FIELD(name) offsetof(base_lapack_options, name)
static const flag flags[] = {
    {BASE_POTRF, "uplo", "UL", FIELD(lower), 0},
    {BASE_TRSM, "diag", "NU", FIELD(unit_diagonal), 0},
    {BASE_TRSM, "side", "RL", FIELD(left), 0},
    {BASE_TRSM, "trans_x", "NTC", FIELD(transpose), FIELD(conjugate)},
    {BASE_TRSM, "uplo", "UL", FIELD(lower), 0},
    {BASE_ORMQR, "left", NULL, FIELD(left), 0},
    {BASE_ORMQR, "transpose", NULL, FIELD(transpose), 0},
    {BASE_SYEVD, "mode", "NV", FIELD(vectors), 0},
    {BASE_SYEVD, "uplo", "UL", FIELD(lower), 0},
    {BASE_GESDD, "mode", "NSA", FIELD(vectors), FIELD(full)},
    {BASE_GESVD, "mode", "NSA", FIELD(vectors), FIELD(full)},
    {BASE_GEEV, "compute_left", "NV", FIELD(left_vectors), 0},
    {BASE_GEEV, "compute_right", "NV", FIELD(vectors), 0},
    {BASE_GEES, "mode", "NV", FIELD(vectors), 0},
    {BASE_GEES, "sort", "N", 0, 0},
    {BASE_SYTRD, "uplo", "UL", FIELD(lower), 0},
};

static bool *field(base_lapack_options *options, size_t offset) {
  return (bool *)((char *)options + offset);
}

static bool find_routine(const char *target, base_lapack_call *call) {
  static const char prefix[] = "lapack_";
  if (strncmp(target, prefix, strlen(prefix)) != 0) return false;
  target += strlen(prefix);
  for (int r = 0; r < BASE_LAPACK_COUNT; r++)
    for (int t = 0; t < BASE_COUNT(lapack_dtypes); t++) {
      base_lapack_name name = base_lapack_name_of(r, lapack_dtypes[t]);
      size_t length = strlen(name.text);
      if (strncmp(target, name.text, length) != 0 || strcmp(target + length, "_ffi") != 0) continue;
      *call = (base_lapack_call){.options = {.routine = r}, .dtype = lapack_dtypes[t]};
      return true;
    }
  return false;
}

bool ir_is_lapack(const ir_op *op) {
  base_lapack_call call;
  return op->code == IR_CUSTOM_CALL && !op->custom->routine &&
         find_routine(op->custom->target, &call);
}

/* Where a fault is reported. The throw frees the arenas that its message opens. */
typedef struct {
  const char *target;
  base_loc loc;
} site;

#define REQUIRE(at, condition, format, ...)                                                        \
  ((condition) ? (void)0                                                                           \
               : base_throw(BASE_INVALID, (at).loc,                                                \
                            "%s: " format "\n  hint: export the program again for the CPU, and "   \
                            "leave this call as it is written",                                    \
                            (at).target, __VA_ARGS__))

static const char *show(const ir_value *v) { return ir_type_str(base_temp_open(), v->type); }

/* Takes the sizes from the operands, and returns the batch's shape. */
static ir_dims bind_sizes(site at, base_lapack_call *call, ir_value *const *in) {
  base_lapack_signature s = base_lapack_signature_of(call);
  for (int i = s.in_count - 1; i >= 0; i--) {
    const base_lapack_array *array = &s.arrays[i];
    REQUIRE(at, ir_rank(in[i]) >= array->rank && ir_count(in[i]) != IR_DYNAMIC,
            "operand %d, %s, needs %d or more axes, all static", i, show(in[i]), array->rank);
    for (int k = 0; k < array->rank; k++) {
      int64_t size = ir_dim(in[i], ir_rank(in[i]) - array->rank + k);
      REQUIRE(at, size <= INT32_MAX, "operand %d, %s, is too large for LAPACK", i, show(in[i]));
      if (array->axes[k] == 'm') call->m = size;
      if (array->axes[k] == 'n') call->n = size;
      if (array->axes[k] == 'p') call->p = size;
      if (array->axes[k] == 's') call->s = size;
    }
  }
  if (s.arrays[0].axes[0] == 'n') call->m = call->n;
  ir_dims batch = *ir_shape(in[0]);
  batch.len -= s.arrays[0].rank;
  for (int k = batch.len; k < ir_rank(in[0]); k++)
    if (ir_is_symbolic(ir_dim(in[0], k))) ir_refuse_symbol(at.loc, at.target);
  call->batch = ir_dims_product(&batch);
  return batch;
}

static ir_dims shape_of(const ir_dims *batch, const base_lapack_array *array) {
  ir_dims shape = *batch;
  for (int i = 0; i < array->rank; i++) ir_dims_push(&shape, array->shape[i]);
  return shape;
}

static void check_arrays(site at, const char *what, const ir_dims *batch, int count,
                         const base_lapack_array *arrays, ir_value *const *values) {
  for (int i = 0; i < count; i++) {
    ir_dims shape = shape_of(batch, &arrays[i]);
    REQUIRE(at,
            ir_dtype(values[i]) == arrays[i].dtype && ir_dims_equal(ir_shape(values[i]), &shape),
            "%s %d must be %s%s, not %s", what, i, base_dtypes[arrays[i].dtype].name,
            ir_dims_str(base_temp_open(), &shape), show(values[i]));
  }
}

/* What LAPACK itself would answer by printing a complaint, or by overflowing. */
static void check_sizes(site at, const base_lapack_call *call) {
  const base_lapack_options *o = &call->options;
  long long m = call->m, n = call->n, p = call->p;
  if (o->routine == BASE_ORGQR)
    REQUIRE(at, m >= n && n >= p, "%lld reflectors cannot make a %lld by %lld matrix", p, m, n);
  if (o->routine == BASE_ORMQR)
    REQUIRE(at, p <= base_min(o->left ? m : n, call->s), "%lld reflectors do not fit operand 0", p);
  if (o->routine == BASE_GEHRD)
    REQUIRE(at,
            o->low >= 1 && o->low <= base_max(n, 1) && o->high >= base_min(o->low, n) &&
                o->high <= n,
            "the rows %d to %d do not lie in the matrix", o->low, o->high);
  if (o->routine == BASE_SYEVD || o->routine == BASE_GESDD)
    REQUIRE(at, base_min(m, n) <= LARGEST_WITH_SQUARE_WORK,
            "a %lld by %lld matrix is too large for LAPACK's 32-bit workspace", m, n);
}

/* Other layouts would hand LAPACK another matrix than the one in the program. */
static void check_layouts(site at, const ir_op *op, const char *name, int count,
                          const base_lapack_array *arrays, int batch_rank) {
  const char *text = ir_setting_text(op->custom->settings, name);
  for (int i = 0; i < count; i++) {
    text = text ? strstr(text, "dense") : NULL;
    char *rest = text ? strpbrk(text++, "0123456789") : NULL;
    if (arrays[i].rank < 2) continue;
    bool by_columns = rest && strtol(rest, &rest, 10) == batch_rank &&
                      strtol(rest + strspn(rest, ", \t\r\n"), NULL, 10) == batch_rank + 1;
    REQUIRE(at, by_columns, "%s must store each matrix by columns, as JAX's do", name);
  }
}

static void read_flags(site at, ir_settings config, base_lapack_options *options) {
  for (const flag *f = flags; f < flags + BASE_COUNT(flags); f++) {
    if (f->routine != options->routine) continue;
    double number = ir_setting_number(config, f->name, -1);
    int choice = -1;
    for (int i = 0; f->letters ? f->letters[i] : i < 2; i++)
      if (number == (f->letters ? f->letters[i] : i)) choice = i;
    REQUIRE(at, choice >= 0,
            "'%s' in backend_config is missing, or has a value that is not supported", f->name);
    if (choice >= 1) *field(options, f->first) = true;
    if (choice == 2) *field(options, f->second) = true;
  }
  if (options->routine != BASE_GEHRD) return;
  double low = ir_setting_number(config, "low", -1), high = ir_setting_number(config, "high", -1);
  REQUIRE(at, low >= 0 && low <= INT32_MAX && high >= 0 && high <= INT32_MAX, "%s",
          "backend_config needs 'low' and 'high'");
  options->low = (int32_t)low;
  options->high = (int32_t)high;
}

base_lapack_call ir_lapack_decode(const ir_op *op) {
  site at = {op->custom->target, op->loc};
  base_lapack_call call;
  find_routine(at.target, &call);
  base_lapack_options *options = &call.options;
  read_flags(at, op->custom->config, options);
  base_lapack_signature s = base_lapack_signature_of(&call);
  /* Older versions of JAX give trsm a last operand, the factor 1. */
  bool has_factor =
      options->routine == BASE_TRSM && op->in_count == 3 && ir_is_splat_of(op->in[2], 1);
  REQUIRE(at, op->in_count == s.in_count + has_factor && op->out_count == s.out_count,
          "takes %d operands and has %d results", s.in_count, s.out_count);
  ir_dims batch = bind_sizes(at, &call, op->in);
  /* An SVD without vectors still has results for them, of either size. */
  if ((options->routine == BASE_GESDD || options->routine == BASE_GESVD) && !options->vectors)
    options->full = ir_count(op->out[2]) == ir_size_product(call.batch, call.m * call.m) &&
                    ir_count(op->out[3]) == ir_size_product(call.batch, call.n * call.n);

  s = base_lapack_signature_of(&call);
  check_arrays(at, "operand", &batch, s.in_count, s.arrays, op->in);
  check_arrays(at, "result", &batch, s.out_count, s.arrays + s.in_count, op->out);
  check_sizes(at, &call);
  check_layouts(at, op, "operand_layouts", s.in_count, s.arrays, batch.len);
  check_layouts(at, op, "result_layouts", s.out_count, s.arrays + s.in_count, batch.len);
  return call;
}

typedef BASE_LIST(ir_setting) setting_list;

static ir_settings write_flags(base_arena *arena, base_lapack_options options) {
  setting_list list = {0};
  for (const flag *f = flags; f < flags + BASE_COUNT(flags); f++) {
    if (f->routine != options.routine) continue;
    int choice = f->first && *field(&options, f->first);
    choice += choice && f->second && *field(&options, f->second);
    const char *text = choice ? "true" : "false";
    if (f->letters) text = base_arena_format(arena, "%d : ui8", f->letters[choice]);
    BASE_PUSH(arena, &list, {f->name, text});
  }
  if (options.routine == BASE_GEHRD) {
    BASE_PUSH(arena, &list, {"high", base_arena_format(arena, "%d : i32", options.high)});
    BASE_PUSH(arena, &list, {"low", base_arena_format(arena, "%d : i32", options.low)});
  }
  return (ir_settings){list.len, list.at};
}

/* A layout lists the axes from the fastest to the slowest. */
static const char *write_layouts(base_arena *arena, int count, const base_lapack_array *arrays,
                                 int batch_rank) {
  base_text text = {.arena = arena};
  for (int i = 0; i < count; i++) {
    int own = arrays[i].rank, rank = batch_rank + own;
    base_text_format(&text, "%sdense<%s", i ? ", " : "[", rank > 1 ? "[" : "");
    for (int k = 0; k < rank; k++)
      base_text_format(&text, "%s%d", k ? ", " : "", k < own ? batch_rank + k : rank - 1 - k);
    base_text_format(&text, "%s> : tensor<%dxindex>", rank > 1 ? "]" : "", rank);
  }
  base_text_put(&text, "]");
  return text.at;
}

static const char *write_aliases(base_arena *arena, const base_lapack_signature *s) {
  base_text text = {.arena = arena};
  base_text_put(&text, "[");
  for (int i = 0; i < s->out_count; i++) {
    int operand = s->arrays[s->in_count + i].starts_as;
    if (operand < 0) continue;
    base_text_format(&text,
                     "%s#stablehlo.output_operand_alias<output_tuple_indices = [%s], "
                     "operand_index = %d, operand_tuple_indices = []>",
                     i ? ", " : "", s->out_count > 1 ? base_arena_format(arena, "%d", i) : "",
                     operand);
  }
  base_text_put(&text, "]");
  return text.at;
}

ir_op *ir_lapack(ir_builder *b, base_lapack_options options, ir_value *const *in) {
  base_arena *temp = base_temp_open();
  base_lapack_call call = {.options = options, .dtype = ir_dtype(in[0])};
  base_lapack_name name = base_lapack_name_of(options.routine, call.dtype);
  site at = {base_arena_format(temp, "lapack_%s_ffi", name.text), b->loc};
  base_dtype real = base_real_dtype(call.dtype);
  REQUIRE(at, real == BASE_F32 || real == BASE_F64, "LAPACK takes f32, f64, c64 or c128, not %s",
          show(in[0]));
  ir_dims batch = bind_sizes(at, &call, in);
  if (!options.high) call.options.low = 1, call.options.high = (int32_t)call.n;
  base_lapack_signature s = base_lapack_signature_of(&call);
  const base_lapack_array *results = s.arrays + s.in_count;
  check_arrays(at, "operand", &batch, s.in_count, s.arrays, in);
  check_sizes(at, &call);

  const ir_type *types[BASE_LAPACK_MOST_ARRAYS];
  for (int i = 0; i < s.out_count; i++) {
    ir_dims shape = shape_of(&batch, &results[i]);
    types[i] = ir_tensor_type(b->module, results[i].dtype, &shape);
  }
  ir_settings config = write_flags(temp, call.options);
  base_text config_text = {.arena = temp};
  base_text_put(&config_text, "{");
  for (int i = 0; i < config.len; i++)
    base_text_format(&config_text, "%s%s = %s", i ? ", " : "", config.at[i].name,
                     config.at[i].text);
  base_text_put(&config_text, "}");
  ir_setting settings[] = {
      {"backend_config", "\"\""},
      {"mhlo.backend_config", config_text.at},
      {"mhlo.frontend_attributes", base_arena_format(temp, "{num_batch_dims = \"%d\"}", batch.len)},
      {"operand_layouts", write_layouts(temp, s.in_count, s.arrays, batch.len)},
      {"output_operand_aliases", write_aliases(temp, &s)},
      {"result_layouts", write_layouts(temp, s.out_count, results, batch.len)},
  };
  ir_custom_attrs attrs = {at.target, .settings = {BASE_COUNT(settings), settings},
                           .config = config};
  ir_op *op = ir_build(b, &(ir_spec){IR_CUSTOM_CALL, s.in_count, s.out_count, .in = in,
                                     .attrs = &attrs, .types = types});
  base_temp_close(temp);
  return op;
}
