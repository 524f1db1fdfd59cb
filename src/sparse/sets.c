/* Sets of columns.
 *
 * A small set is a sorted list. A sum of n elements would make n lists of up to n members, so a
 * larger one only names the two sets that it unites, and is listed if a result needs it. */
#include "sparse/sets.h"

#include <string.h>

/* More than the neighbours of a node in most meshes. */
enum { MOST_LISTED = 96 };

/* In the pool, a list is its length and its members, each as the set of that column alone. */
enum { IS_UNION = -1 };
typedef struct {
  int32_t kind, visit;
  sparse_set parts[2];
} lazy_union;

struct sparse_sets {
  base_arena *arena;
  int32_t column_count, *pool;
  int64_t used, capacity;
  /* For sparse_members: its number of calls, the last that saw each column, and its answer. */
  int32_t visit, *visits, *members, member_count;
  sparse_set listed;
  BASE_LIST(sparse_set) pending;
};

static void free_pool(void *s) { base_free(((sparse_sets *)s)->pool); }

sparse_sets *sparse_sets_new(base_arena *arena, int32_t column_count) {
  sparse_sets *s = BASE_NEW(arena, sparse_sets, 1);
  *s = (sparse_sets){arena, column_count, .visits = BASE_NEW(arena, int32_t, column_count),
                     .members = BASE_NEW(arena, int32_t, column_count)};
  base_arena_own(arena, free_pool, s);
  return s;
}

static int32_t *record_of(const sparse_sets *s, sparse_set set) {
  return s->pool + (set - s->column_count - 1);
}

/* The length, or IS_UNION. */
static int32_t list_of(const sparse_sets *s, const sparse_set *set, const int32_t **list) {
  *list = *set <= s->column_count ? set : record_of(s, *set) + 1;
  return *set <= s->column_count ? 1 : (*list)[-1];
}

static sparse_set add_record(sparse_sets *s, const void *record, int words) {
  if (s->column_count + s->used + words >= INT32_MAX)
    base_throw(BASE_UNSUPPORTED, BASE_NOWHERE, "the function is too large to find its pattern");
  if (s->used + words > s->capacity) {
    s->capacity = 2 * s->capacity + 1024;
    int32_t *pool = base_realloc(s->pool, s->capacity * sizeof *pool);
    if (!pool) base_throw_no_memory();
    s->pool = pool;
  }
  memcpy(s->pool + s->used, record, words * sizeof *s->pool);
  s->used += words;
  return (sparse_set)(s->column_count + 1 + s->used - words);
}

sparse_set sparse_unite(sparse_sets *s, sparse_set a, sparse_set b) {
  if (!a || !b || a == b) return a ? a : b;
  const int32_t *x, *y, x_count = list_of(s, &a, &x), y_count = list_of(s, &b, &y);
  if (x_count != IS_UNION && y_count != IS_UNION) {
    int32_t merged[1 + 2 * MOST_LISTED], count = 0;
    for (int32_t i = 0, j = 0; i < x_count || j < y_count;) {
      const int32_t from_x = i < x_count ? x[i] : INT32_MAX,
                    from_y = j < y_count ? y[j] : INT32_MAX;
      merged[++count] = from_x < from_y ? from_x : from_y;
      i += from_x <= from_y, j += from_y <= from_x;
    }
    if (count == x_count) return a;
    if (count == y_count) return b;
    merged[0] = count;
    if (count <= MOST_LISTED) return add_record(s, merged, 1 + count);
  }
  return add_record(s, &(lazy_union){IS_UNION, 0, {a, b}}, sizeof(lazy_union) / sizeof *s->pool);
}

static void visit(sparse_sets *s, sparse_set set) {
  const int32_t *list, count = list_of(s, &set, &list);
  for (int32_t i = 0; i < count; i++) {
    if (s->visits[list[i] - 1] != s->visit) s->members[s->member_count++] = list[i] - 1;
    s->visits[list[i] - 1] = s->visit;
  }
  lazy_union *u = count == IS_UNION ? (lazy_union *)record_of(s, set) : NULL;
  if (!u || u->visit == s->visit) return;
  u->visit = s->visit;
  for (int i = 0; i < 2; i++) BASE_PUSH(s->arena, &s->pending, u->parts[i]);
}

int32_t sparse_members(sparse_sets *s, sparse_set set, const int32_t **members) {
  *members = s->members;
  if (set == s->listed) return s->member_count;
  s->listed = set, s->member_count = 0, s->visit++;
  if (set) visit(s, set);
  while (s->pending.len) visit(s, s->pending.at[--s->pending.len]);
  return s->member_count;
}
