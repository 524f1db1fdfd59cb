/* Shardings, as Shardy and as GSPMD write them. Each becomes a constraint on its value, which every
 * pass carries along. One that concerns a single device or a scalar is dropped, and so is the order
 * of a mesh's devices: neither changes a result. */
#include "text/parser.h"

static int64_t read_device_count(text_parser *p, int64_t so_far) {
  const char *at = text_here(p);
  int64_t size = text_integer(p);
  if (size < 1) TEXT_FAIL(p, at, "a mesh cannot have an axis of %lld devices", (long long)size);
  if (size > TEXT_MOST_DEVICES / so_far)
    TEXT_REFUSE(p, at, "this mesh is past the limit of %d devices" TEXT_HINT_DEVICES,
                TEXT_MOST_DEVICES);
  return size;
}

static void push(text_parser *p, ir_dims *dims, int64_t item) {
  if (dims->len == BASE_MAX_RANK)
    TEXT_REFUSE(p, p->at, "this sharding is past the limit of %d axes" TEXT_HINT_DEVICES,
                BASE_MAX_RANK);
  ir_dims_push(dims, item);
}

static void add_cut(text_parser *p, text_sharding *s, int64_t axis, int64_t by) {
  if (ir_dims_find(&s->cuts.by, by) >= 0) TEXT_FAIL(p, p->at, "a mesh axis can cut only once");
  push(p, &s->cuts.axes, axis);
  push(p, &s->cuts.by, by);
}

/* Shardy */

static void skip_dialect(text_parser *p) {
  if (text_accept(p, '#')) text_word(p);
}

/* `<["a"=2, "b"=4], device_ids=[…]>` */
static void read_mesh(text_parser *p, text_sharding *s, text_span *names) {
  skip_dialect(p);
  text_expect(p, '<');
  text_accept(p, '[');
  for (bool more = text_peek(p) == '"'; more; more = text_accept(p, ',') && text_peek(p) == '"') {
    text_span name = text_string(p);
    text_expect(p, '=');
    push(p, &s->cuts.mesh, read_device_count(p, ir_dims_product(&s->cuts.mesh)));
    names[s->cuts.mesh.len - 1] = name;
  }
  text_accept(p, ']');
  for (; text_peek(p) != '>'; s->is_partial = true) {
    text_accept(p, ',');
    text_read_entry(p, &(text_attrs){0}, false);
  }
  p->at++;
}

void text_define_mesh(text_parser *p, text_span name, text_span value) {
  text_define(&p->meshes, base_arena_copy(p->arena, &(text_attr){.name = name, .value = value}, 1,
                                          sizeof(text_attr)));
  const char *resume = p->at;
  text_sharding whole = {0};
  p->at = value.at;
  read_mesh(p, &whole, (text_span[BASE_MAX_RANK]){0});
  p->device_count = base_max(p->device_count, ir_dims_product(&whole.cuts.mesh));
  p->at = resume;
}

static void find_mesh(text_parser *p, text_sharding *s, text_span *names) {
  if (text_accept_word(p, "mesh") || text_peek(p) == '#') {
    read_mesh(p, s, names);
    return;
  }
  text_accept(p, '@'); /* VHLO gives a symbol as a string */
  text_span name = text_name(p);
  const text_attr *mesh = text_find(&p->meshes, name);
  if (!mesh) TEXT_FAIL(p, name.at, "the mesh @%.*s is not defined", TEXT_SHOW(name));
  const char *resume = p->at;
  p->at = mesh->value.at;
  read_mesh(p, s, names);
  p->at = resume;
}

static int read_mesh_axis(text_parser *p, const text_sharding *s, const text_span *names) {
  const text_span name = text_string(p);
  for (int axis = 0; axis < s->cuts.mesh.len; axis++)
    if (text_size(names[axis]) == text_size(name) &&
        memcmp(names[axis].at, name.at, text_size(name)) == 0)
      return axis;
  TEXT_FAIL(p, name.at, "the mesh has no axis \"%.*s\"", TEXT_SHOW(name));
}

/* `"a"`, `?`, or a part of a mesh axis, `"a":(1)2`, which is left to the partitioner too. */
static void read_cut(text_parser *p, text_sharding *s, const text_span *names) {
  const int axis = s->cuts.open.len - 1;
  if (text_accept(p, '?')) {
    s->cuts.open.at[axis] = true;
    return;
  }
  const int by = read_mesh_axis(p, s, names);
  if (text_accept(p, ':')) {
    text_expect(p, '(');
    text_integer(p);
    text_expect(p, ')');
    text_integer(p);
    s->cuts.open.at[axis] = s->is_partial = true;
  } else if (s->cuts.mesh.at[by] > 1) {
    add_cut(p, s, axis, by);
  }
}

text_sharding text_read_sharding(text_parser *p) {
  text_sharding s = {0};
  text_span names[BASE_MAX_RANK];
  skip_dialect(p);
  s.at = text_here(p);
  text_expect(p, '<');
  find_mesh(p, &s, names);
  text_expect(p, ',');
  for (bool axes = text_open(p, '[', ']'); axes; axes = text_more(p, ']')) {
    push(p, &s.cuts.open, false);
    for (bool more = text_open(p, '{', '}'); more; more = text_more(p, '}')) read_cut(p, &s, names);
    if (text_peek(p) == 'p') text_word(p); /* a priority */
  }
  while (text_more(p, '>')) {
    s.is_partial |= !text_is(text_word(p), "replicated");
    text_expect(p, '=');
    text_skip_value(p, false);
  }
  return s;
}

text_shardings text_decode_shardings(text_parser *p, text_span value) {
  text_shardings all = {0};
  p->at = value.at;
  skip_dialect(p);
  text_accept(p, '<');
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']'))
    BASE_PUSH(p->arena, &all, text_read_sharding(p));
  return all;
}

static void expect_field(text_parser *p, char before, const char *name) {
  text_expect(p, before);
  text_expect_word(p, name);
  text_expect(p, '=');
}

text_sharding text_decode_mesh_axes(text_parser *p, text_span value) {
  text_sharding s = {.at = p->at = value.at};
  text_span names[BASE_MAX_RANK];
  skip_dialect(p);
  expect_field(p, '<', "mesh");
  find_mesh(p, &s, names);
  expect_field(p, ',', "axes");
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']')) {
    skip_dialect(p);
    expect_field(p, '<', "name");
    add_cut(p, &s, 0, read_mesh_axis(p, &s, names));
    text_expect(p, '>');
  }
  return s;
}

/* GSPMD */

static ir_dims read_sizes(text_parser *p) {
  ir_dims sizes = {0};
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']'))
    push(p, &sizes, read_device_count(p, ir_dims_product(&sizes)));
  return sizes;
}

/* The devices are `grid` transposed by `order`, and then reshaped to `tiles`. The mesh is the grid,
 * with its axes divided wherever one of the tiles' ends. Returns false if there is no such mesh. */
static bool match_tiles(text_parser *p, text_sharding *s, ir_dims tiles, ir_dims grid,
                        const ir_dims *order) {
  ir_dims sizes = {0}, of_grid = {0}, of_tiles = {0};
  for (int t = 0, g = 0; t < tiles.len && g < order->len;) {
    int64_t *tile = &tiles.at[t], *rest = &grid.at[order->at[g]], size = base_min(*tile, *rest);
    if (*tile % size || *rest % size) return false;
    if (size > 1) {
      push(p, &sizes, size);
      push(p, &of_grid, order->at[g]);
      push(p, &of_tiles, t);
    }
    t += (*tile /= size) == 1;
    g += (*rest /= size) == 1;
  }
  s->cuts.mesh.len = sizes.len;
  for (int i = 0; i < sizes.len; i++) {
    int by = 0;
    for (int j = 0; j < sizes.len; j++) by += of_grid.at[j] < of_grid.at[i] + (j < i);
    s->cuts.mesh.at[by] = sizes.at[i];
    if (of_tiles.at[i] < s->cuts.open.len) add_cut(p, s, of_tiles.at[i], by);
  }
  return true;
}

/* "{replicated}" or "{devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate}". Any other has no
 * mesh.
 */
static text_sharding read_gspmd(text_parser *p, int rank) {
  text_sharding s = {.at = p->at, .cuts.open = ir_dims_filled(rank, false)};
  if (text_accept_word(p, "\"{replicated")) s.cuts.mesh = IR_DIMS(p->device_count);
  if (!text_accept_word(p, "\"{devices=")) return s;
  ir_dims tiles = read_sizes(p), grid = tiles, order = {0};
  if (text_accept_word(p, "<=")) grid = read_sizes(p);
  for (bool more = text_accept(p, 'T') && text_open(p, '(', ')'); more; more = text_more(p, ')'))
    push(p, &order, text_integer(p));
  if (order.len == 0) order = ir_dims_range(0, grid.len);
  if (order.len != grid.len || ir_dims_others(grid.len, &order).len || tiles.len < rank ||
      ir_dims_product(&tiles) != ir_dims_product(&grid))
    TEXT_FAIL(p, s.at, "these tiles do not fit the devices, or the array's %d axes", rank);
  return match_tiles(p, &s, tiles, grid, &order) ? s : (text_sharding){0};
}

/* Constraints */

void text_check_sharding(text_parser *p, const text_sharding *s, int rank) {
  if (lower_sharding_matters(&s->cuts, rank) && s->cuts.open.len != rank)
    TEXT_FAIL(p, s->at, "this sharding has %d axes, and its array has %d", s->cuts.open.len, rank);
}

ir_value *text_constrain(text_parser *p, ir_builder *b, ir_value *x, const text_sharding *s) {
  text_check_sharding(p, s, ir_rank(x));
  return lower_constrain(b, x, &s->cuts);
}

/* GSPMD keeps the axes that it may choose for beside the sharding. */
static void open_unspecified(text_parser *p, text_attrs *attrs, text_sharding *s) {
  const text_attr *config = text_attr_named(attrs, "backend_config");
  if (!config) return;
  p->at = config->value.at;
  if (!text_accept_word(p, "\"unspecified_dims=")) return;
  const ir_dims axes = text_decode_dims(p, (text_span){p->at, config->value.end});
  for (int axis = 0; axis < s->cuts.open.len; axis++)
    s->cuts.open.at[axis] = ir_dims_find(&axes, axis) >= 0;
}

void text_apply_shardings(text_parser *p, ir_builder *b, text_attrs *attrs, int count,
                          ir_value **values) {
  const char *resume = p->at;
  const text_attr *shardy = text_attr_named(attrs, "sdy.sharding"),
                  *gspmd = text_attr_named(attrs, "mhlo.sharding");
  text_shardings all = {0};
  if (shardy && text_starts(shardy->value, "#sdy.sharding_per_value")) {
    all = text_decode_shardings(p, shardy->value);
  } else if (shardy) {
    p->at = shardy->value.at;
    BASE_PUSH(p->arena, &all, text_read_sharding(p));
  } else if (gspmd && count == 1) {
    p->at = gspmd->value.at;
    BASE_PUSH(p->arena, &all, read_gspmd(p, ir_rank(*values)));
    open_unspecified(p, attrs, all.at);
  }
  for (int i = 0; all.len == count && i < count; i++)
    values[i] = text_constrain(p, b, values[i], &all.at[i]);
  p->at = resume;
}
