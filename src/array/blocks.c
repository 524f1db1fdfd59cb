/* Saving and loading arrays of which each rank holds a block. */
#include "ranks/blocks.h"
#include "array/files.h"
#include "array/ranks.h"
#include "trace/api/ranks.h"

/* What a rank tells the others of its block. */
typedef struct {
  int64_t place[BASE_MAX_RANK], shape[BASE_MAX_RANK]; /* by the array's axis */
} announcement;

/* A communicator without a grid is a line. */
static announcement announce(const trace_call *c, const base_ranks *ranks, const trace_array *x) {
  announcement own = {0};
  const ir_dims axes = array_cut_axes(c->tags, (int)base_max(ranks->grid_rank, 1), x->rank);
  for (int k = 0; k < axes.len; k++)
    own.place[axes.at[k]] = ranks->grid_rank ? ranks->place[k] : ranks->rank;
  return own;
}

/* Along an axis, the blocks at one place must be of one size, and lie behind those before. */
static int64_t lay_out_axis(const char *name, const announcement *all, int count, int axis,
                            io_box *boxes) {
  int64_t *starts = memset(TRACE_SCRATCH(int64_t, count + 1), 0, (count + 1) * sizeof(int64_t));
  for (int rank = 0; rank < count; rank++)
    starts[all[rank].place[axis] + 1] = all[rank].shape[axis];
  for (int place = 0; place < count; place++) starts[place + 1] += starts[place];
  for (int rank = 0; rank < count; rank++) {
    const int64_t *start = &starts[all[rank].place[axis]], size = all[rank].shape[axis];
    if (size != start[1] - start[0])
      TRACE_THROW("the blocks of \"%s\" do not fit together: along axis %d, rank %d has %" PRId64
                  " and a rank beside it %" PRId64,
                  name, axis, rank, size, start[1] - start[0]);
    boxes[rank].start[axis] = *start;
    boxes[rank].shape[axis] = size;
  }
  return starts[count];
}

static ranks_array lay_out(const trace_call *c, const base_ranks *ranks, const char *name,
                           const trace_array *x, bool is_cut) {
  announcement own = {0}, *all = TRACE_SCRATCH(announcement, ranks->size);
  if (is_cut && x->rank) own = announce(c, ranks, x);
  for (int axis = 0; axis < x->rank; axis++) own.shape[axis] = x->shape[axis];
  const uint64_t label = base_hash_bytes(x->dtype * BASE_MAX_RANK + x->rank, name, strlen(name));
  ranks_gather(ranks->channel, (uint32_t)label, &own, sizeof own, all);
  io_box *boxes = TRACE_SCRATCH(io_box, ranks->size);
  for (int rank = 0; rank < ranks->size; rank++) boxes[rank] = (io_box){.rank = x->rank};
  int64_t *shape = TRACE_SCRATCH(int64_t, x->rank);
  for (int axis = 0; axis < x->rank; axis++)
    shape[axis] = lay_out_axis(name, all, ranks->size, axis, boxes);
  return (ranks_array){{name, .tensor = {x->dtype, x->rank, shape, NULL}}, boxes};
}

typedef struct {
  const char *path;
  base_ranks ranks;
  trace_arrays own;
  ranks_array *arrays;
} checkpoint;

static checkpoint checkpoint_of(const trace_call *c) {
  trace_check_tags(c->tags, "RG_AXES RG_WHOLE");
  array_require_eager();
  checkpoint found = {trace_string(c->args.at[0], "the path"),
                      .ranks = trace_ranks_arg(c->args.at[2])};
  const rg_arg *tag = trace_tag(c->tags, "RG_WHOLE");
  const array_named cut = array_named_arg(c->args.at[1]);
  const array_named whole = tag ? array_named_arg(rg_arg_tagged_(NULL, *tag, 0)) : (array_named){0};
  found.own = trace_arrays_new(cut.arrays.count + whole.arrays.count);
  found.arrays = TRACE_SCRATCH(ranks_array, found.own.count);
  for (int i = 0; i < found.own.count; i++) {
    const bool is_cut = i < cut.arrays.count;
    const array_named *from = is_cut ? &cut : &whole;
    const int k = is_cut ? i : i - cut.arrays.count;
    found.own.at[i] = from->arrays.at[k];
    found.arrays[i] = lay_out(c, &found.ranks, from->names[k], found.own.at[i], is_cut);
  }
  ranks_meet(found.ranks.channel);
  return found;
}

static void save_blocks(const trace_call *c) {
  const checkpoint saved = checkpoint_of(c);
  for (int i = 0; i < saved.own.count; i++) {
    trace_require_on_host(saved.own.at[i]);
    saved.arrays[i].whole.tensor.data = (void *)trace_dense(saved.own.at[i]);
  }
  ranks_save(saved.ranks.channel, saved.path, array_format_for(saved.path), saved.own.count,
             saved.arrays, true);
  trace_here.others_wait = false;
}

rg_status(rg_save_blocks)(const char *path, rg_arg blocks, rg_comm comm, int count,
                          const rg_arg *tags) {
  trace_expect_ranks();
  return TRACE_DO(save_blocks, .args = TRACE_ARGS(path, blocks, comm.id), .tags = {count, tags});
}

/* No rank changes its arrays until all have read theirs. */
static void load_blocks(const trace_call *c) {
  const checkpoint wanted = checkpoint_of(c);
  const io_archive *archive = array_open(wanted.path);
  if (io_format_of(archive) == IO_NPY && wanted.own.count > 1)
    TRACE_THROW("%s holds one array, and the list has %d", wanted.path, wanted.own.count);
  const trace_arrays read = trace_arrays_new(wanted.own.count);
  for (int i = 0; i < read.count; i++) {
    const ranks_array *array = &wanted.arrays[i];
    const io_array *entry =
        array_entry_for(archive, wanted.path, array->whole.name, &array->whole.tensor);
    const ir_dims shape = trace_shape(wanted.own.at[i]);
    trace_require_writable(wanted.own.at[i]);
    read.at[i] = trace_array_new(entry->tensor.dtype, &shape);
    base_error error = {0};
    if (!io_read_box(archive, entry, &array->boxes[wanted.ranks.rank], trace_host_data(read.at[i]),
                     &error))
      array_throw_for_file(wanted.path, &error);
  }
  ranks_meet(wanted.ranks.channel);
  trace_here.others_wait = false;
  for (int i = 0; i < read.count; i++) trace_assign(wanted.own.at[i], read.at[i], TRACE_COPY);
}

rg_status(rg_load_blocks)(const char *path, rg_arg blocks, rg_comm comm, int count,
                          const rg_arg *tags) {
  trace_expect_ranks();
  return TRACE_DO(load_blocks, .args = TRACE_ARGS(path, blocks, comm.id), .tags = {count, tags});
}
