/* The loops of each kernel on a CPU: its bands, its chunks for threads, and a nest for each stage.
 */
#ifndef CPU_LOOPS_H
#define CPU_LOOPS_H

#include "cpu/library/machine.h"
#include "cpu/scalar_loops.h"
#include "cpu/tiles.h"

enum {
  CPU_MOST_UNROLL = 4, /* copies of a body: a float addition takes about four cycles */
  CPU_SHORT_PIECE =
      3, /* pieces of a cut loop up to this length fill no vector, and may share code */
};

/* One loop, over one axis of the domain or over several that are contiguous. */
typedef struct {
  int first_axis, axis_count;
  int64_t size;
  BASE_LIST(int64_t) cuts; /* in rising order */
} cpu_loop;

static inline uint64_t cpu_loop_axes(const cpu_loop *loop) {
  return fuse_axes_below(loop->axis_count) << loop->first_axis;
}

/* The loops of a stage within one band. */
typedef struct {
  const fuse_stage *stage;
  int row_axes;
  ir_dims sizes;                 /* of the domain within the band */
  BASE_LIST(cpu_loop) loops;     /* outermost first */
  int vector_loop, chunked_loop; /* or -1 */
  int lanes, unroll;
  int block; /* the innermost loop takes so many trips at once (kir/index_block.c); or 1 */
  uint64_t partial_axes;  /* a task that reduces one of these has a partial result for each chunk */
  bool shares_runs;       /* chunks take stretches of a sorted scatter (nest_runs.c) */
  bool shares_target;     /* each thread makes a scatter's updates of its own rows */
  const cpu_tiles *tiles; /* in place of the loops, for a tiled product */
} cpu_nest;

typedef struct {
  const fuse_kernel *kernel;
  int64_t bands;   /* each of as many rows; 1 for a single stage */
  int64_t chunks;  /* the shares of the work that threads take */
  cpu_nest *nests; /* one for each stage */
  double work;     /* about how many instructions it runs */
  /* Of a loop that runs as waves (waves.c), which has `chunks` too: the calls in a wave; else 0. */
  int64_t wave_depth;
  int64_t only_chunk; /* of a kernel in such a loop, as in rt_wave_call */
  /* NULL, or the i64 scalar beyond which no row of its first axis is needed (lengths.c). */
  const ir_value *length;
} cpu_loops;

static inline const cpu_nest *cpu_nest_of(const cpu_loops *loops, const fuse_task *task) {
  return &loops->nests[task->stage->index];
}

/* Whether each chunk reduces on its own, so that their results must be combined at the end. */
static inline bool cpu_is_partial(const cpu_loops *loops, const fuse_task *task) {
  return task->domain.reduced & cpu_nest_of(loops, task)->partial_axes;
}

/* Returns an entry for each step, by id. It is zeroed unless the step has a function. */
cpu_loops *cpu_choose_loops(const fuse_plan *plan, const cpu_machine *machine);
/* Takes the threads from the small kernels that take turns with a scalar loop that has none. */
void cpu_follow_serial_loops(const fuse_plan *plan, const cpu_machine *machine, cpu_loops *table,
                             const cpu_scalar_step *scalars);
/* waves.c: tiles loops over their trips. The plan must have its buffers, and not its workspace.
 * `ignores_cost` is for tests, whose grids are small. */
void cpu_choose_waves(const fuse_plan *plan, const cpu_machine *machine, cpu_loops *table,
                      bool ignores_cost);
/* lengths.c: sets each `length`. It comes after all other choices. `result_lengths` is as in
 * ir_backend_options. */
void cpu_find_lengths(const fuse_plan *plan, cpu_loops *table, const int *result_lengths);
/* For so many instructions of work that threads are to share. */
int64_t cpu_chunks_wanted(double work);
/* chunks.c: the axes of a scatter along which no two points write one element. */
uint64_t cpu_separate_axes(const fuse_task *scatter);
/* chunks.c: whether it is a long scatter into a vector, with several updates for each element. */
bool cpu_may_have_runs(const cpu_nest *nest);
/* chunks.c: splits a kernel into at most so many chunks, and returns how many. */
int64_t cpu_choose_chunks(cpu_loops *loops, const cpu_machine *machine, int64_t wanted);

/* inspect_loops.c. The first is a fuse_remark, whose context is the cpu_plan. */
void cpu_remark_on_loops(base_text *out, const void *context, const fuse_step *step,
                         const fuse_stage *stage);
/* Throws unless each nest visits each point of its domain once. */
void cpu_verify_loops(const fuse_plan *plan, const cpu_loops *table);

#endif
