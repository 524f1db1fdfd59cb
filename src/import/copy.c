/* memcpy and memset. A struct or a few numbers move one by one, so what is known of them stays
 * known. Anything longer becomes a loop for each plane, as the user might have written it. */
#include "import/translator.h"

#include "ir/toolkit/loop.h"

#include <string.h>

enum { FEW_NUMBERS = 9, LARGEST_STRUCT = 512 };

typedef BASE_LIST(base_dtype) dtypes;

static bool is_in_use(const import_plane *plane) {
  return import_holds(plane, (import_span){1, 0, 1});
}

static void add_dtypes(import_translator *t, dtypes *list, import_scalar pointer) {
  import_use_pointer(t, pointer);
  for (int i = 0; i < pointer.targets.len; i++)
    for (int k = 0; k < pointer.targets.at[i]->planes.len; k++) {
      const import_plane *plane = pointer.targets.at[i]->planes.at[k];
      int found = 0;
      while (found < list->len && list->at[found] != plane->dtype) found++;
      if (found == list->len && is_in_use(plane)) BASE_PUSH(t->arena, list, plane->dtype);
    }
}

static bool is_short(dtypes used, ir_value *bytes, int64_t *count) {
  if (!import_is_known(bytes, count) || *count < 0) return false;
  if (used.len == 1 && used.at[0] != IMPORT_POINTER)
    return *count <= FEW_NUMBERS * import_size_of(used.at[0]);
  return *count <= LARGEST_STRUCT;
}

/* One plane's part of a copy or a fill. */
typedef struct {
  import_scalar to, from;
  import_scalar value; /* of a fill; no number in a copy */
  ir_value *bytes;
  base_dtype dtype;
  ir_value *backwards;
} transfer;

static void move_element(import_translator *t, const transfer *job, ir_value *offset) {
  import_scalar value = job->value;
  if (!value.number) value = import_read(t, import_offset(t, job->from, offset), job->dtype);
  import_write(t, import_offset(t, job->to, offset), value, NULL);
}

static void flush_targets(import_translator *t, import_scalar pointer, base_dtype dtype) {
  for (int i = 0; i < pointer.targets.len; i++)
    import_flush(t, import_plane_of(t, pointer.targets.at[i], dtype));
}

static void run_loop(import_translator *t, const transfer *job) {
  const int64_t size = import_size_of(job->dtype);
  flush_targets(t, job->to, job->dtype);
  flush_targets(t, job->from, job->dtype);
  ir_value *count = import_divide(t, job->bytes, size);
  const import_objects targets = job->to.targets;
  ir_values initial = {0};
  for (int i = 0; i < targets.len; i++) {
    const import_scalar array =
        import_current(t, &import_plane_of(t, targets.at[i], job->dtype)->array);
    BASE_PUSH(t->arena, &initial, array.number);
    if (array.tag) BASE_PUSH(t->arena, &initial, array.tag);
  }
  ir_builder *outer = t->b;
  ir_loop loop = ir_counted_begin(outer, initial);
  t->b = &loop.body;
  for (int i = 0, k = 0; i < targets.len; i++) {
    import_variable *array = &import_plane_of(t, targets.at[i], job->dtype)->array;
    import_scalar carried = array->now;
    import_note_congruence(t, loop.state[k], import_congruence_of(t, initial.at[k]));
    carried.number = loop.state[k++];
    if (job->dtype == IMPORT_POINTER) carried.tag = loop.state[k++];
    import_set(t, array, carried);
  }
  ir_value *left = import_binary(t, IR_SUBTRACT, count, loop.counter);
  ir_value *n = import_select(t, job->backwards, import_binary(t, IR_ADD, left, import_i64(t, -1)),
                              loop.counter);
  move_element(t, job, import_binary(t, IR_MULTIPLY, n, import_i64(t, size)));
  for (int i = 0, k = 0; i < targets.len; i++) {
    const import_scalar array = import_plane_of(t, targets.at[i], job->dtype)->array.now;
    loop.state[k++] = array.number;
    if (array.tag) loop.state[k++] = array.tag;
  }
  t->b = outer;
  ir_value *const *out = ir_counted_end(&loop, count)->out;
  for (int i = 0, k = 0; i < targets.len; i++) {
    import_variable *array = &import_plane_of(t, targets.at[i], job->dtype)->array;
    import_scalar last = array->now;
    import_note_congruence(t, out[k], import_congruence_of(t, last.number));
    last.number = out[k++];
    if (last.tag) last.tag = out[k++];
    import_set(t, array, last);
  }
}

/* A plane's elements lie at multiples of their size, so a range may cut one at either end. Such an
 * element belongs to another plane's bytes, and is left out. */
static void run_transfer(import_translator *t, transfer job) {
  const int64_t size = import_size_of(job.dtype);
  const import_congruence to = import_congruence_of(t, job.to.number);
  ir_value *skip = import_i64(t, to.modulus % size ? 0 : (size - to.residue % size) % size);
  job.to = import_offset(t, job.to, skip);
  if (job.from.tag) job.from = import_offset(t, job.from, skip);
  job.bytes = import_binary(t, IR_SUBTRACT, job.bytes, skip);
  run_loop(t, &job);
}

/* The destination now holds this type wherever the source did. */
static void note_copied(import_translator *t, const transfer *job, bool is_only) {
  const import_congruence to = import_congruence_of(t, job->to.number),
                          from = import_congruence_of(t, job->from.number);
  const int64_t shift = to.residue - from.residue, period = base_gcd(to.modulus, from.modulus);
  int64_t bytes;
  const bool is_placed = !to.modulus && import_is_known(job->bytes, &bytes);
  for (int i = 0; i < job->from.targets.len; i++) {
    const import_plane *source = import_plane_of(t, job->from.targets.at[i], job->dtype);
    for (int s = 0, count = source->filled.len; s < count; s++) {
      import_span span = source->filled.at[s];
      span = (import_span){base_gcd(span.period, period), span.low + shift, span.high + shift};
      if (is_placed && (is_only || (span.period && span.period <= span.high - span.low)))
        span = (import_span){0, to.residue, to.residue + bytes};
      for (int k = 0; k < job->to.targets.len; k++)
        import_note_filled(t, import_plane_of(t, job->to.targets.at[k], job->dtype), span);
    }
  }
}

void import_copy(import_translator *t, import_scalar to, import_scalar from, ir_value *bytes,
                 bool may_overlap) {
  dtypes used = {0};
  add_dtypes(t, &used, from);
  add_dtypes(t, &used, to);
  int64_t count;
  if (is_short(used, bytes, &count)) {
    import_store(t, to, import_load_bytes(t, from, count), count);
    return;
  }
  ir_value *backwards = import_integer(t, BASE_BOOL, false);
  if (may_overlap)
    backwards = import_binary(t, IR_AND, import_compare(t, IR_EQ, to.tag, from.tag),
                              import_compare(t, IR_GT, to.number, from.number));
  for (int i = 0; i < used.len; i++) {
    const transfer job = {to, from, .bytes = bytes, used.at[i], backwards};
    run_transfer(t, job);
    note_copied(t, &job, used.len == 1);
  }
}

static bool covers_all(import_translator *t, import_scalar pointer, ir_value *bytes) {
  const import_object *o = import_sole_target(pointer);
  if (!o || !import_is(pointer.number, 0) || o->unwritable) return false;
  if (!o->real_bytes) return import_is(bytes, o->bytes);
  const import_object covered = {.bytes = o->bytes, .real_bytes = import_from_sizes(t, bytes)};
  return import_have_one_size(t, o, &covered);
}

void import_clear_around(import_translator *t, import_scalar to, int64_t bytes, import_value kept) {
  const import_value old = import_load_bytes(t, to, bytes);
  for (const import_scalar *p = old.parts.at; p < old.parts.at + old.parts.len; p++)
    if (!import_part_like(kept, *p))
      import_write(t, import_offset(t, to, import_i64(t, p->at)), import_zero_like(t, *p), NULL);
}

static import_scalar repeated(import_translator *t, ir_value *byte, base_dtype dtype) {
  int64_t n;
  if (!import_is_known(byte, &n) || dtype == IMPORT_POINTER)
    IMPORT_REFUSE(t, "memset needs a constant byte, and 0 for pointers\n  hint: use a loop");
  base_scalar bits;
  memset(&bits, (int)n, sizeof bits);
  return import_number(import_constant(t, dtype, base_load(dtype, &bits, 0)));
}

void import_fill(import_translator *t, import_scalar to, ir_value *byte, ir_value *bytes,
                 base_dtype likely) {
  dtypes used = {0};
  add_dtypes(t, &used, to);
  int64_t count;
  const bool clears = import_is(byte, 0);
  if (clears && covers_all(t, to, bytes)) {
    import_sole_target(to)->written = true;
    import_wipe(t, import_sole_target(to));
    return;
  }
  if (clears && is_short(used, bytes, &count)) {
    import_clear_around(t, to, count, (import_value){0});
    return;
  }
  if (!clears && !used.len) BASE_PUSH(t->arena, &used, likely);
  if (!clears && used.len > 1)
    IMPORT_REFUSE(t, "memset with a byte that is not 0 needs an array of one type\n"
                     "  hint: set the members in a loop");
  for (int i = 0; i < used.len; i++) {
    const import_scalar value = clears ? import_zero(t, used.at[i]) : repeated(t, byte, used.at[i]);
    run_transfer(t, (transfer){to, {0}, value, bytes, used.at[i], import_integer(t, BASE_BOOL, 0)});
    for (int k = 0; !clears && k < to.targets.len; k++)
      import_note_filled(t, import_plane_of(t, to.targets.at[k], used.at[i]),
                         (import_span){1, 0, 1});
  }
}
