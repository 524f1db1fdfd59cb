/* Listing devices, choosing one, and putting arrays on them. */
#include "trace/api/device.h"

#include "trace/api/op.h"
#include "trace/call/device_parts.h"

static int device_arg(rg_arg arg) {
  const int64_t device = arg.value.integers[0];
  const int count = trace_platform()->device_count;
  if (device < 0 || device >= count)
    TRACE_THROW("there is no device %" PRId64 ": the %s back end has %d", device,
                compile_backend_name(trace_backend()), count);
  return (int)device;
}

/* Moving */

/* Between the same devices a program moves the pieces. Any other move goes through the host. */
static void move_to_pin(trace_array *root) {
  const ir_placement *wanted = root->storage.pin;
  ir_device_array *copy = trace_device_copy(root);
  const ir_placement *now = copy ? copy->placement : NULL;
  ir_device_release(copy);
  if (now && now != wanted && now->whole == wanted->whole) {
    root->storage.pin = now;
    const trace_array *moved = trace_constrain(root, &wanted->sharding);
    root->storage.pin = wanted;
    trace_adopt(root, trace_device_copy(moved), false);
  }
  ir_device_release(trace_send(root, wanted));
}

trace_array *trace_pinned_copy(trace_array *x, const ir_placement *placement) {
  trace_array *copy = trace_copy(x);
  copy->storage.pin = placement;
  if (placement) move_to_pin(copy);
  return copy;
}

/* What the target holds after the write. */
static ir_value *written_value(trace_op_call *c) {
  ir_value *value = trace_broadcast_to(c->b, c->in[1], ir_shape(c->in[0]));
  return c->params[0].value.integers[0] == TRACE_ADD ? ir_add(c->b, c->in[0], value) : value;
}

void trace_assign_on_devices(trace_array *target, trace_array *source, trace_move move) {
  static const trace_op op = {written_value, .operands = 2};
  if (trace_is_device_part(source)) source = trace_read_part(source);
  if (trace_is_device_part(target) && !(source->root == target->root && source->layout.table)) {
    trace_write_part(target, source, move);
    return;
  }
  const bool target_prefers =
      move == TRACE_ADD ? trace_prefers_devices(target) : target->storage.pin != NULL;
  if (!trace_can_reside(target) || !(target_prefers || trace_prefers_devices(source))) {
    trace_move_array(target, source, move);
    return;
  }
  if (move == TRACE_ADD || !trace_has_type(source, target->dtype, target->rank, target->shape)) {
    trace_mend(target); /* only its shape is used, unless it is added to and so is sound */
    const int how = (int)move;
    source = trace_apply_to(&op, (trace_arrays){2, (trace_array *[]){target, source}},
                            TRACE_ARGS(how), (trace_args){0})
                 .at[0];
  }
  ir_device_array *elements = trace_can_reside(source) ? trace_device_copy(source) : NULL;
  if (!elements) {
    if (!target->storage.pin && source->root->storage.pin)
      target->storage.pin = source->root->storage.pin->whole;
    trace_move_array(target, source, TRACE_COPY);
    return;
  }
  trace_adopt(target, elements, source->storage.pin != NULL);
  trace_mend(target);
  if (target->storage.pin) move_to_pin(target);
}

/* The public functions */

static void ask_platform(const trace_call *c) { *(const ir_platform **)c->data = trace_platform(); }

int(rg_device_count)(void) {
  const ir_platform *platform = NULL;
  TRACE_DO(ask_platform, .data = (void *)&platform);
  return platform ? platform->device_count : -1;
}

int(rg_process_index)(void) {
  const ir_platform *platform = NULL;
  TRACE_DO(ask_platform, .data = (void *)&platform);
  return platform ? platform->process : -1;
}

static void ask_device(const trace_call *c) {
  *(const ir_device **)c->data = &trace_platform()->devices[device_arg(c->args.at[0])];
}

const char *(rg_device_name)(int device) {
  const ir_device *found = NULL;
  TRACE_DO(ask_device, .args = TRACE_ARGS(device), .data = (void *)&found);
  return found ? found->kind : NULL;
}

int(rg_device_process)(int device) {
  const ir_device *found = NULL;
  TRACE_DO(ask_device, .args = TRACE_ARGS(device), .data = (void *)&found);
  return found ? found->process : -1;
}

static void set_device(const trace_call *c) { trace_set_default_device(device_arg(c->args.at[0])); }

rg_status(rg_set_device)(int device) { return TRACE_DO(set_device, .args = TRACE_ARGS(device)); }

static void *to_device(const trace_call *c) {
  trace_check_tags(c->tags, NULL);
  if (trace_here.recorder)
    TRACE_THROW("a trace cannot record this\n  hint: move the array before the call");
  return trace_pinned_copy(trace_array_arg(c->args.at[0]),
                           trace_on_device(device_arg(c->args.at[1])));
}

rg_array(rg_to_device)(rg_array x, int device, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_array, to_device, .args = TRACE_ARGS(x, device), .tags = {count, tags});
}

static void ask_device_of(const trace_call *c) {
  const trace_array *root = trace_any_array_arg(c->args.at[0])->root;
  ir_device_array *copy = trace_device_copy(root);
  const ir_placement *placement = root->storage.pin ? root->storage.pin
                                  : copy            ? copy->placement
                                                    : NULL;
  ir_device_release(copy);
  if (placement) *(int *)c->data = placement->first_device;
}

int(rg_device_of)(rg_array x) {
  int device = -1;
  TRACE_DO(ask_device_of, .args = TRACE_ARGS(x), .data = &device);
  return device;
}
