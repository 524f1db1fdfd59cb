/* Lays the arguments out in memory, by their declared types and the user's specs, and reads the
 * results from there. Each number in a type is a leaf, and becomes one array of the signature:
 *
 *   struct { vec3 x; float m; } *p   with 'p: [n]'   gives p.x.x, p.x.y and p.x.z: f64[n], p.m:
 * f32[n]
 *
 * A pointer that no spec describes is refused only if the function uses it. */
#include "import/ports.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_TYPE = 16 };

/* A variable or a member that is being laid out. */
typedef struct {
  const char *name;
  import_spec *spec;
  ir_dims sizes; /* what is left of the spec's */
  import_role role;
  import_grid grid, holder;
  bool is_copy;
  int depth;
  /* The real size of each axis that varies, among `sizes` and among those of the grid. */
  ir_value **spec_reals, *reals[BASE_MAX_RANK];
  int packed; /* as a port's */
} place;

static import_type type_of(const import_ports *ports, import_note note) {
  return import_type_of(ports->t->arena, ports->t->unit, note);
}

import_type import_item_type(base_arena *arena, const import_unit *unit, import_type type,
                             ir_dims *sizes) {
  for (int depth = 0; depth < DEEPEST_TYPE; depth++) {
    if (type.kind == IMPORT_ARRAY) {
      *sizes = ir_dims_concat(sizes, &type.sizes);
      type = import_type_of(arena, unit, type.element);
    } else if (type.kind == IMPORT_STRUCT && type.members.len == 1 && type.members.at[0].name &&
               type.members.at[0].name[0] == '_') {
      type = import_type_of(arena, unit, type.members.at[0].type);
    } else {
      break;
    }
  }
  return type;
}

static import_type item_type(const import_ports *ports, import_type type, ir_dims *sizes) {
  return import_item_type(ports->t->arena, ports->t->unit, type, sizes);
}

bool import_leads_on(import_type type) {
  return type.kind == IMPORT_POINTER_TO || type.kind == IMPORT_VECTOR_OF ||
         type.kind == IMPORT_SPAN_OF;
}

/* How many of the sizes belong to what the items point to. */
static int sizes_behind(const import_ports *ports, import_type item) {
  if (item.kind == IMPORT_DESCRIPTOR_OF) return item.sizes.len;
  ir_dims sizes = {0};
  for (int depth = 0; import_leads_on(item) && depth < DEEPEST_TYPE; depth++) {
    ir_dims_push(&sizes, IR_DYNAMIC);
    item = item_type(ports, type_of(ports, item.element), &sizes);
  }
  return sizes.len;
}

import_spec *import_spec_of_place(const import_specs *specs, const char *name) {
  import_spec *spec = import_find_spec(specs, name);
  return spec || !import_starts_with(name, "this.")
             ? spec
             : import_find_spec(specs, strchr(name, '.') + 1);
}

static void describe(const import_ports *ports, place *p) {
  if (!(p->spec = import_spec_of_place(&ports->specs, p->name))) return;
  p->spec_reals = BASE_NEW(ports->t->arena, ir_value *, BASE_MAX_RANK);
  p->sizes = import_spec_sizes(&ports->specs, p->spec, p->spec_reals);
  if (p->spec->role) p->role = p->spec->role;
}

static void lay_out(import_ports *ports, place p, import_type type);

static ir_value *fixed_value(import_ports *ports, const place *p, base_dtype dtype) {
  import_translator *t = ports->t;
  if (!base_is(dtype, BASE_KIND_INEXACT)) {
    const import_amount n = import_spec_value(&ports->specs, p->spec);
    if (!import_is(import_integer(t, dtype, n.most), n.most))
      import_refuse_spec(p->spec,
                         "the value does not fit in %s, which is %s\n  hint: check the value",
                         p->name, base_dtypes[dtype].name);
    return n.real ? import_convert(t, n.real, dtype) : import_integer(t, dtype, n.most);
  }
  import_refuse_spec(p->spec,
                     "only an integer can be fixed\n  hint: leave %s out, and pass it at each call",
                     p->name);
}

static base_dtype leaf_dtype(const place *p, import_type type) {
  const base_dtype given = p->spec ? p->spec->dtype : BASE_DTYPE_COUNT;
  if (given == BASE_DTYPE_COUNT) return type.dtype;
  const bool are_integers =
      !base_is(given, BASE_KIND_INEXACT) && !base_is(type.dtype, BASE_KIND_INEXACT);
  if (given != type.dtype && !(are_integers && base_dtype_bytes(given) == type.bytes))
    import_refuse_spec(p->spec, "the source declares %s as %s\n  hint: leave the type out", p->name,
                       base_dtypes[type.dtype].name);
  return given;
}

static void lay_out_number(import_ports *ports, place p, import_type type) {
  import_translator *t = ports->t;
  const base_dtype dtype = leaf_dtype(&p, type);
  if (p.sizes.len)
    import_refuse_spec(p.spec, "%s is one number\n  hint: leave the sizes out", p.name);
  if (p.spec && p.spec->value) {
    import_grid_put(t, p.grid, ir_broadcast(t->b, fixed_value(ports, &p, dtype), &p.grid.shape));
    if (!p.is_copy && !p.grid.shape.len)
      BASE_PUSH(t->arena, &ports->fixed,
                (import_leaf){.port.name = p.name,
                              .grid = p.grid,
                              .first = import_grid_get(t, p.grid, dtype)});
    return;
  }
  if (p.is_copy && (p.role & IMPORT_OUT))
    base_throw(BASE_INVALID, t->b->loc,
               "%s is passed by value, so it cannot be a result\n  hint: describe it as in",
               p.name);
  const ir_type *port_type = ir_tensor_type(t->b->module, dtype, &p.grid.shape);
  import_leaf leaf = {
      {base_arena_format(&t->b->module->arena, "%s", p.name), p.role, .type = port_type},
      p.grid,
      p.holder,
      .is_copy = p.is_copy};
  for (int k = 0; k < p.grid.shape.len; k++)
    if ((leaf.reals[k] = p.reals[k])) leaf.port.varying |= 1u << k;
  leaf.port.packed = p.packed;
  leaf.port.by_columns = ports->is_fortran;
  import_grid_put(t, p.grid,
                  p.role == IMPORT_OUT ? ir_full(t->b, port_type, 0)
                                       : ir_block_add_arg(t->b->module, t->top, port_type));
  if (!p.grid.shape.len && !base_is(dtype, BASE_KIND_COMPLEX))
    leaf.first = import_grid_get(t, p.grid, dtype);
  BASE_PUSH(t->arena, &ports->leaves, leaf);
}

/* Takes the sizes of an array from the spec, or else from the source. */
static bool take_sizes(const import_ports *ports, place *p, import_type item, ir_dims *sizes) {
  const ir_dims declared = *sizes;
  const int count = p->sizes.len - sizes_behind(ports, item);
  if (count <= 0) return ir_dims_find(&declared, IR_DYNAMIC) < 0;
  const ir_dims own = ir_dims_range(0, count), rest = ir_dims_range(count, p->sizes.len);
  *sizes = ir_dims_pick(&p->sizes, &own);
  p->sizes = ir_dims_pick(&p->sizes, &rest);
  ir_value **reals = p->spec_reals;
  p->spec_reals += count;
  bool varies = false;
  for (int k = 0; k < count && p->grid.shape.len + k < BASE_MAX_RANK; k++)
    varies |= (p->reals[p->grid.shape.len + k] = reals[k]) != NULL;
  bool agrees = ir_dims_find(&declared, IR_DYNAMIC) >= 0 ||
                (!varies && ir_dims_product(&declared) == ir_dims_product(sizes));
  for (int i = 1; !ports->is_fortran && i <= declared.len && declared.len > 1; i++)
    agrees &= count >= declared.len &&
              (declared.at[declared.len - i] == IR_DYNAMIC ||
               (declared.at[declared.len - i] == sizes->at[count - i] && !reals[count - i]));
  if (!agrees)
    import_refuse_spec(p->spec, "the source declares the sizes of %s as %s\n  hint: %s", p->name,
                       ir_dims_str(ports->t->arena, &declared),
                       varies ? "give those, and leave them out of RG_VARYING"
                              : "give those, all of them");
  return true;
}

/* An object ends after its real items. Those lie together, as the code will expect, so only its
 * outermost axis can have padding of its own. */
static void limit_object(import_ports *ports, place *p, import_object *o, const ir_dims *sizes,
                         import_type item) {
  import_translator *t = ports->t;
  ir_value *bytes = import_i64(t, 1);
  for (int k = 0; k < sizes->len && p->grid.shape.len + k < BASE_MAX_RANK; k++) {
    ir_value *size = p->reals[p->grid.shape.len + k];
    bytes = import_binary(t, IR_MULTIPLY, bytes, size ? size : import_i64(t, sizes->at[k]));
    if (!size) continue;
    import_check(t, import_compare(t, IR_GT, size, import_i64(t, sizes->at[k])), size,
                 "a spec gives the size {}, which is more than it gives for the largest sizes\n"
                 "  hint: leave the sizes out of the spec");
    if (k != (ports->is_fortran ? sizes->len - 1 : 0)) p->packed = sizes->len;
  }
  if (p->packed && item.kind != IMPORT_NUMBER)
    IMPORT_REFUSE(t,
                  "%s holds more than numbers, so only its outermost axis can vary\n"
                  "  hint: leave the others out of RG_VARYING",
                  p->name);
  if (import_is_known(bytes, NULL)) return;
  bytes = import_binary(t, IR_MULTIPLY, bytes, import_i64(t, item.bytes));
  if (!(o->real_bytes = import_from_sizes(t, bytes)))
    import_refuse_spec(p->spec, "its sizes take too many steps\n  hint: leave them out");
}

static import_type typed_by_spec(const place *p, import_type item) {
  if (item.kind != IMPORT_OPAQUE || !p->spec || p->spec->dtype == BASE_DTYPE_COUNT) return item;
  return (import_type){.kind = IMPORT_NUMBER, p->spec->dtype, base_dtype_bytes(p->spec->dtype)};
}

static import_object *unusable(import_translator *t, const char *name, const char *why) {
  import_object *o = import_object_new(t, name, 0, 1);
  o->unusable = why;
  return o;
}

static import_object *unsized(import_translator *t, const char *name) {
  return unusable(
      t, name,
      base_arena_format(
          t->arena,
          "the source does not give the sizes of %s\n  hint: describe it, as in '%s: [n, 3]'", name,
          name));
}

/* A new object with a piece for each pointer of p's grid. `sizes` are the declared ones. What a
 * vector or an allocatable points to `is_owned`: it may be freed, and a copy has its own. */
static import_object *lay_out_target(import_ports *ports, place p, import_type type, ir_dims *sizes,
                                     bool is_owned) {
  import_translator *t = ports->t;
  const import_type item = typed_by_spec(&p, item_type(ports, type, sizes));
  if (item.kind == IMPORT_OPAQUE || item.kind == IMPORT_ROUTINE || p.depth > DEEPEST_TYPE / 4)
    return unusable(t, p.name,
                    base_arena_format(t->arena,
                                      "the source does not say what %s points to\n  hint: describe "
                                      "it, as in '%s: f64[n]'; or "
                                      "name a function, as in %s=NAME; or make it null, by %s=0",
                                      p.name, p.name, p.name, p.name));
  const bool is_one_struct =
      item.kind == IMPORT_STRUCT && !p.sizes.len && sizes->len == 1 && sizes->at[0] == IR_DYNAMIC;
  const bool is_one_item = p.spec && !p.sizes.len && sizes->len == 1 &&
                           sizes->at[0] == IR_DYNAMIC && !import_leads_on(item);
  if (is_one_struct || is_one_item) *sizes = IR_NO_DIMS;
  if (!take_sizes(ports, &p, item, sizes)) return unsized(t, p.name);
  const int64_t bytes =
      base_shape_bytes(BASE_U8, sizes->len + 1, ir_with_leading(item.bytes, sizes).at);
  import_object *o = import_object_new(t, p.name, bytes, ir_dims_product(&p.grid.shape));
  limit_object(ports, &p, o, sizes, item);
  const bool is_copy = p.is_copy && is_owned;
  o->site = is_owned ? (uintptr_t)o : 0;
  if (p.role == IMPORT_IN && item.kind == IMPORT_NUMBER && !is_copy)
    o->unwritable = base_arena_format(
        t->arena, "%s is described as in, and is written here\n  hint: describe it as inout",
        p.name);
  p.holder = p.is_copy && p.depth == 0 ? (import_grid){0} : p.grid;
  p.grid = import_grid_within(
      import_grid_within((import_grid){.object = o}, &p.grid.shape, bytes, false), sizes,
      item.bytes, ports->is_fortran);
  p.is_copy = is_copy;
  p.depth++;
  lay_out(ports, p, item);
  return o;
}

static void put_value(import_translator *t, import_grid grid, int64_t at, ir_value *value) {
  grid.offset += at;
  import_grid_put(t, grid, ir_broadcast(t->b, value, &grid.shape));
}

static void put_integer(import_translator *t, import_grid grid, int64_t at, base_dtype dtype,
                        int64_t n) {
  put_value(t, grid, at, import_integer(t, dtype, n));
}

/* The leaves from `first` on must end with this size, if they lie right behind p. */
static void note_size(import_ports *ports, const place *p, int first, import_size size) {
  for (import_leaf *leaf = ports->leaves.at + first; leaf < ports->leaves.at + ports->leaves.len;
       leaf++)
    if (leaf->holder.object == p->grid.object) BASE_PUSH(ports->t->arena, &leaf->sizes, size);
}

static void lay_out_pointer(import_ports *ports, place p, import_type type) {
  import_translator *t = ports->t;
  const import_type target = type_of(ports, type.element);
  if (p.spec && p.spec->value && target.kind == IMPORT_ROUTINE && strcmp(p.spec->value, "0") != 0) {
    llvm_ref function = import_find_function(t->arena, t->unit, p.spec->value).function;
    import_grid_point(t, p.grid, import_constant_value(t, function).parts.at[0].targets.at[0],
                      NULL);
    return;
  }
  if (p.spec && p.spec->value && strcmp(p.spec->value, "0") == 0) return;
  ir_dims sizes = type.kind == IMPORT_REFERENCE_TO ? IR_NO_DIMS : IR_DIMS(IR_DYNAMIC);
  if (type.kind != IMPORT_POINTER_TO && type.kind != IMPORT_REFERENCE_TO && !p.sizes.len) {
    import_grid_point(t, p.grid, unsized(t, p.name), NULL);
    if (type.kind == IMPORT_SPAN_OF) IMPORT_REFUSE(t, "%s", unsized(t, p.name)->unusable);
    return;
  }
  const int first = ports->leaves.len;
  import_object *o = lay_out_target(ports, p, target, &sizes, type.kind == IMPORT_VECTOR_OF);
  ir_value *bytes = import_real_bytes(t, o);
  if (type.kind == IMPORT_VECTOR_OF)
    note_size(ports, &p, first, (import_size){sizeof(void *), bytes, IMPORT_POINTER});
  if (type.kind == IMPORT_SPAN_OF)
    put_value(t, p.grid, sizeof(void *),
              import_binary(t, IR_DIVIDE, bytes, import_i64(t, base_max(target.bytes, 1))));
  /* A vector is its start, its end, and the end of its room. */
  for (int i = 0; i < (type.kind == IMPORT_VECTOR_OF ? 3 : 1); i++, p.grid.offset += sizeof(void *))
    import_grid_point(t, p.grid, o, i ? bytes : NULL);
}

/* ISO_Fortran_binding.h's CFI_cdesc_t, as support/descriptor.h has it. */
enum { ITEM_BYTES = 8, RANK = 20, TYPE, ATTRIBUTE, HAS_ADDENDUM, AXES, AXIS_BYTES = 24 };

static int type_code(import_type item) {
  enum { DERIVED = 42 };
  static const int codes[BASE_DTYPE_COUNT] = {
      [BASE_BOOL] = 12, [BASE_I8] = 7,   [BASE_I16] = 8,  [BASE_I32] = 9,  [BASE_I64] = 10,
      [BASE_F32] = 27,  [BASE_F64] = 28, [BASE_C64] = 34, [BASE_C128] = 35};
  return item.kind == IMPORT_NUMBER ? codes[item.dtype] : DERIVED;
}

static void put_element_type(import_translator *t, import_grid grid, import_type type,
                             import_type item) {
  put_integer(t, grid, ITEM_BYTES, BASE_I64, item.bytes);
  put_integer(t, grid, RANK, BASE_I8, type.sizes.len);
  put_integer(t, grid, TYPE, BASE_I8, type_code(item));
  put_integer(t, grid, ATTRIBUTE, BASE_I8, type.is_pointer + 2 * type.is_allocatable);
  llvm_ref description =
      item.symbol ? import_llvm.GetNamedGlobal(t->unit->module, item.symbol) : NULL;
  if (!description) return;
  put_integer(t, grid, HAS_ADDENDUM, BASE_I8, true);
  grid.offset += AXES + type.sizes.len * AXIS_BYTES;
  import_grid_point(t, grid, import_constant_value(t, description).parts.at[0].targets.at[0], NULL);
}

static void lay_out_descriptor(import_ports *ports, place p, import_type type) {
  import_translator *t = ports->t;
  const import_type item = type_of(ports, type.element);
  ir_dims sizes = type.sizes;
  put_element_type(t, p.grid, type, item);
  if ((type.is_allocatable || type.is_pointer) && import_take_word(&ports->specs, p.name, "0"))
    return;
  if (p.sizes.len && p.sizes.len != sizes.len)
    import_refuse_spec(p.spec, "%s has rank %d\n  hint: give a size for each axis", p.name,
                       sizes.len);
  const int first = ports->leaves.len;
  import_object *o = p.sizes.len < sizes.len
                         ? unsized(t, p.name)
                         : lay_out_target(ports, p, item, &sizes, type.is_allocatable);
  import_grid_point(t, p.grid, o, NULL);
  if (o->unusable)
    IMPORT_REFUSE(t, "%s%s", o->unusable,
                  type.is_allocatable || type.is_pointer
                      ? base_arena_format(t->arena, "; or leave it empty, by %s=0", p.name)
                      : "");
  ir_value *stride = import_i64(t, item.bytes);
  for (int axis = 0; axis < sizes.len; axis++) {
    ir_value *size = p.spec_reals[axis] ? p.spec_reals[axis] : import_i64(t, sizes.at[axis]);
    ir_value *fields[] = {import_i64(t, 1), size, stride};
    note_size(ports, &p, first, (import_size){AXES + axis * AXIS_BYTES + 8, size, BASE_I64});
    for (int k = 0; k < BASE_COUNT(fields); k++)
      put_value(t, p.grid, AXES + axis * AXIS_BYTES + 8 * k, fields[k]);
    stride = import_binary(t, IR_MULTIPLY, stride, size);
  }
}

/* A descriptor's addendum takes two words. */
static int64_t bytes_of(import_type type) {
  return type.kind == IMPORT_DESCRIPTOR_OF ? AXES + AXIS_BYTES * type.sizes.len + 16 : type.bytes;
}

static void lay_out(import_ports *ports, place p, import_type type) {
  ir_dims sizes = {0};
  const import_type item = item_type(ports, type, &sizes);
  if (sizes.len && !take_sizes(ports, &p, item, &sizes)) return; /* a flexible member stays empty */
  for (int k = 0; k < sizes.len && p.grid.shape.len + k < BASE_MAX_RANK; k++)
    if (p.reals[p.grid.shape.len + k])
      IMPORT_REFUSE(ports->t,
                    "%s lies inside a struct, so its size cannot vary\n"
                    "  hint: leave it out of RG_VARYING",
                    p.name);
  if (sizes.len && !p.grid.shape.len && item.kind == IMPORT_NUMBER)
    BASE_PUSH(
        ports->t->arena, &p.grid.object->fields,
        (import_span){0, p.grid.offset, p.grid.offset + ir_dims_product(&sizes) * item.bytes});
  p.grid = import_grid_within(p.grid, &sizes, item.bytes, ports->is_fortran);
  switch (item.kind) {
  case IMPORT_NUMBER: lay_out_number(ports, p, item); return;
  case IMPORT_POINTER_TO:
  case IMPORT_REFERENCE_TO:
  case IMPORT_SPAN_OF:
  case IMPORT_VECTOR_OF: lay_out_pointer(ports, p, item); return;
  case IMPORT_DESCRIPTOR_OF: lay_out_descriptor(ports, p, item); return;
  case IMPORT_STRUCT: break;
  default:
    base_throw(BASE_UNSUPPORTED, ports->t->b->loc,
               "%s has a type that cannot be an argument, such as a union, a bit field, a string "
               "or long double\n"
               "  hint: import a function that takes plain arrays, and calls this one",
               p.name);
  }
  for (const import_member_note *m = item.members.at; m < item.members.at + item.members.len; m++) {
    place member = {p.name, .role = p.role, .grid = p.grid, .holder = p.holder, p.is_copy, p.depth};
    member.grid.offset += m->offset;
    memcpy(member.reals, p.reals, sizeof p.reals);
    if (m->name) {
      member.name = base_arena_format(ports->t->arena, "%s.%s", p.name, m->name);
      describe(ports, &member);
    }
    member.depth += p.is_copy && !p.depth;
    lay_out(ports, member, type_of(ports, m->type));
  }
}

import_scalar import_lay_out(import_ports *ports, import_member_note variable, bool by_reference) {
  import_translator *t = ports->t;
  const import_type type = type_of(ports, variable.type);
  place p = {variable.name ? variable.name : IMPORT_NAMELESS, .is_copy = !by_reference};
  if (variable.loc.file)
    t->b->loc = (base_loc){.file = base_arena_format(&t->b->module->arena, "%s", variable.loc.file),
                           variable.loc.line};
  describe(ports, &p);
  if (by_reference && type.kind != IMPORT_DESCRIPTOR_OF) {
    ir_dims sizes = {0};
    p.is_copy = true; /* so that the leaves have no holder */
    return import_address(t, lay_out_target(ports, p, type, &sizes, false), 0);
  }
  p.grid.object = import_object_new(t, p.name, bytes_of(type), 1);
  lay_out(ports, p, type);
  return import_address(t, p.grid.object, 0);
}

/* Results */

static import_scalar pointer_at(import_translator *t, import_grid grid) {
  return import_read(t, import_address(t, grid.object, grid.offset), IMPORT_POINTER);
}

/* A vector may have shrunk in place, and an allocatable may have taken another shape. */
static bool keeps_its_size(import_translator *t, const import_leaf *leaf) {
  for (const import_size *s = leaf->sizes.at; s < leaf->sizes.at + leaf->sizes.len; s++) {
    const import_scalar at =
        import_address(t, leaf->holder.object, leaf->holder.offset + s->offset);
    if (import_read(t, at, s->dtype).number != s->value) return false;
  }
  return true;
}

/* The function may have given a pointer in a struct another array, as a swap does. */
static import_grid final_grid(import_translator *t, const import_leaf *leaf) {
  import_grid grid = leaf->grid;
  const import_object *holder = leaf->holder.object;
  if (holder && holder->written && !leaf->holder.shape.len) {
    const import_scalar pointer = pointer_at(t, leaf->holder);
    grid.object = import_is(pointer.number, 0) && keeps_its_size(t, leaf)
                      ? import_sole_target(pointer)
                      : NULL;
  } else if (holder && holder->written && !leaf->is_copy) {
    const import_plane *pointers = import_find_plane(holder, IMPORT_POINTER);
    if (pointers->written) grid.object = import_rows_in_order(t, leaf->holder, grid.object);
  }
  if (!grid.object || !import_have_one_size(t, grid.object, leaf->grid.object) ||
      import_is_freed(grid.object))
    IMPORT_REFUSE(t,
                  "%s is freed, resized, or moved to a place that is not known before the call\n"
                  "  hint: write the result into the array that the function was given",
                  leaf->port.name);
  return grid;
}

void import_return_ports(import_ports *ports, import_result *result) {
  import_translator *t = ports->t;
  for (import_leaf *leaf = ports->leaves.at; leaf < ports->leaves.at + ports->leaves.len; leaf++) {
    import_port port = leaf->port;
    const import_grid grid = leaf->is_copy ? leaf->grid : final_grid(t, leaf);
    bool changed = !leaf->is_copy && (grid.object != leaf->grid.object || grid.object->written);
    ir_value *last =
        changed || (port.role & IMPORT_OUT) ? import_grid_get(t, grid, port.type->dtype) : NULL;
    if (changed && leaf->first) changed = last != leaf->first;
    if (changed && port.role == IMPORT_IN && (leaf->first || grid.object != leaf->grid.object))
      IMPORT_REFUSE(t, "%s is described as in, and is written\n  hint: describe it as inout",
                    port.name);
    if (!port.role) port.role = changed ? IMPORT_INOUT : IMPORT_IN;
    if (port.role & IMPORT_OUT) ir_block_add_result(t->b->module, t->top, last);
    BASE_PUSH(&t->b->module->arena, &result->ports, port);
  }
  for (const import_leaf *leaf = ports->leaves.at; leaf < ports->leaves.at + ports->leaves.len;
       leaf++)
    for (int k = 0; k < leaf->grid.shape.len; k++)
      if (leaf->reals[k]) ir_block_add_result(t->b->module, t->top, leaf->reals[k]);
  base_arena *kept = &t->b->module->arena;
  for (const import_leaf *leaf = ports->fixed.at; leaf < ports->fixed.at + ports->fixed.len; leaf++)
    if (leaf->grid.object->written && !import_is_freed(leaf->grid.object) &&
        import_grid_get(t, leaf->grid, ir_dtype(leaf->first)) != leaf->first)
      BASE_PUSH(kept, &result->overwritten, base_arena_format(kept, "%s", leaf->port.name));
}

void import_return_value(import_ports *ports, import_note type, import_grid grid) {
  import_translator *t = ports->t;
  ir_dims sizes = {0};
  const import_type item = item_type(ports, type_of(ports, type), &sizes);
  grid = import_grid_within(grid, &sizes, item.bytes, ports->is_fortran);
  if (item.kind == IMPORT_NUMBER) {
    ir_block_add_result(t->b->module, t->top, import_grid_get(t, grid, item.dtype));
    return;
  }
  for (int i = 0; i < item.members.len; i++) {
    import_grid member = grid;
    member.offset += item.members.at[i].offset;
    import_return_value(ports, item.members.at[i].type, member);
  }
  if (item.kind == IMPORT_STRUCT) return;
  int64_t end;
  if (item.kind == IMPORT_VECTOR_OF && !grid.shape.len) {
    import_object *items = import_sole_target(pointer_at(t, grid));
    const int64_t item_bytes = type_of(ports, item.element).bytes;
    grid.offset += sizeof(void *);
    if (items && item_bytes && import_is_known(pointer_at(t, grid).number, &end)) {
      import_return_value(ports, item.element,
                          import_grid_within((import_grid){.object = items},
                                             &IR_DIMS(end / item_bytes), item_bytes, false));
      return;
    }
  }
  IMPORT_REFUSE(
      t, "the function returns a pointer, or something whose size is not known before the call\n"
         "  hint: import a function that copies the result into an array that it is given");
}
