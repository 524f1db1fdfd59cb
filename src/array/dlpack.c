/* Sharing memory with other libraries, through either of DLPack's managed tensors. */
#include "array/check.h"
#include "array/dlpack_abi.h"
#include "trace/api/device.h"

static DLDataType dl_type_of(base_dtype dtype) {
  const int code = dtype == BASE_BOOL                   ? kDLBool
                   : dtype == BASE_BF16                 ? kDLBfloat
                   : base_is(dtype, BASE_KIND_SIGNED)   ? kDLInt
                   : base_is(dtype, BASE_KIND_UNSIGNED) ? kDLUInt
                   : base_is(dtype, BASE_KIND_FLOAT)    ? kDLFloat
                                                        : kDLComplex;
  return (DLDataType){(uint8_t)code, (uint8_t)(8 * base_dtype_bytes(dtype)), 1};
}

/* Lending */

typedef struct {
  union {
    DLManagedTensor plain;
    DLManagedTensorVersioned versioned;
  };
  trace_array *array;
  int64_t shape[BASE_MAX_RANK], strides[BASE_MAX_RANK];
} loan;

static void end_loan(loan *l) {
  trace_release(l->array);
  base_free(l);
}

static void end_plain_loan(DLManagedTensor *tensor) { end_loan(tensor->manager_ctx); }

static void end_versioned_loan(DLManagedTensorVersioned *tensor) { end_loan(tensor->manager_ctx); }

typedef struct {
  bool is_versioned;
  void *tensor;
} offer;

/* Some receivers refuse negative strides. Only a versioned tensor can say that it is read-only. */
static bool can_share(const trace_array *x, bool is_versioned) {
  for (int k = 0; k < x->rank; k++)
    if (x->layout.strides[k] < 0) return false;
  return (is_versioned || !x->read_only) && !x->layout.table;
}

static void lend(const trace_call *c) {
  offer *o = c->data;
  trace_check_tags(c->tags, "RG_ON_GPU");
  array_require_eager();
  trace_array *x = trace_array_arg(c->args.at[0]);
  trace_require_on_host(x);
  if (!trace_public_dtype(x->dtype)) TRACE_THROW("DLPack has no type for %s", trace_array_str(x));
  const bool on_gpu = trace_tag(c->tags, "RG_ON_GPU");
  const bool copies = !can_share(x, o->is_versioned) ||
                      (on_gpu ? !trace_can_reside(x) : x->root->storage.is_shared_on_device);
  if (copies) x = trace_copy(x);
  void *data;
  DLDevice device = {kDLCPU, 0};
  if (on_gpu) {
    device = (DLDevice){kDLCUDA, trace_share_on_gpu(x, &data)->placement->first_device};
  } else {
    data = trace_host_data(x) + x->layout.offset * base_dtype_bytes(x->dtype);
    x->root->storage.lent = true;
  }
  loan *l = base_alloc(sizeof *l);
  if (!l) base_throw_no_memory();
  memcpy(l->shape, x->shape, x->rank * sizeof *l->shape);
  memcpy(l->strides, x->layout.strides, x->rank * sizeof *l->strides);
  l->array = trace_retain(x);
  const DLTensor t = {data, device, x->rank, dl_type_of(x->dtype), l->shape, l->strides, 0};
  const uint64_t flags = (copies ? DLPACK_FLAG_BITMASK_IS_COPIED : 0) |
                         (x->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0);
  if (o->is_versioned) {
    l->versioned =
        (DLManagedTensorVersioned){{DLPACK_MAJOR_VERSION, 0}, l, end_versioned_loan, flags, t};
  } else {
    l->plain = (DLManagedTensor){t, l, end_plain_loan};
  }
  o->tensor = l;
}

DLManagedTensor *(rg_to_dlpack)(rg_array x, int count, const rg_arg *tags) {
  offer o = {.is_versioned = false};
  TRACE_DO(lend, .args = TRACE_ARGS(x), .tags = {count, tags}, .data = &o);
  return o.tensor;
}

DLManagedTensorVersioned *(rg_to_dlpack_versioned)(rg_array x, int count, const rg_arg *tags) {
  offer o = {.is_versioned = true};
  TRACE_DO(lend, .args = TRACE_ARGS(x), .tags = {count, tags}, .data = &o);
  return o.tensor;
}

/* Borrowing */

/* At most one is not NULL. */
typedef struct {
  DLManagedTensor *plain;
  DLManagedTensorVersioned *versioned;
} managed;

typedef struct {
  trace_object object;
  managed tensor; /* none until the call has succeeded */
} borrowed;

static void give_back(void *object) {
  const managed t = ((borrowed *)object)->tensor;
  if (t.plain && t.plain->deleter) t.plain->deleter(t.plain);
  if (t.versioned && t.versioned->deleter) t.versioned->deleter(t.versioned);
}

static const trace_class borrowed_class = {.noun = "a DLPack tensor", .destroy = give_back};

static base_dtype dtype_from(DLDataType given) {
  for (base_dtype dtype = 0; dtype < BASE_DTYPE_COUNT; dtype++) {
    const DLDataType own = dl_type_of(dtype);
    if (trace_public_dtype(dtype) && own.code == given.code && own.bits == given.bits &&
        given.lanes == 1)
      return dtype;
  }
  base_throw(BASE_UNSUPPORTED, trace_here.loc,
             "no element type has DLPack's code %d, %d bits and %d lanes", given.code, given.bits,
             given.lanes);
}

static const DLTensor *contents_of(managed t) {
  if (t.plain) return &t.plain->dl_tensor;
  if (!t.versioned) TRACE_THROW("the tensor is NULL");
  if (t.versioned->version.major != DLPACK_MAJOR_VERSION)
    base_throw(BASE_UNSUPPORTED, trace_here.loc,
               "the tensor is of DLPack's version %" PRIu32 ", and must be of version %d",
               t.versioned->version.major, DLPACK_MAJOR_VERSION);
  return &t.versioned->dl_tensor;
}

typedef struct {
  managed tensor;
  borrowed *owner;
} request;

static void *borrow(const trace_call *c) {
  request *r = c->data;
  trace_check_tags(c->tags, "RG_READ_ONLY");
  array_require_eager();
  const DLTensor *t = contents_of(r->tensor);
  const bool on_gpu = t->device.device_type == kDLCUDA || t->device.device_type == kDLCUDAManaged;
  if (!on_gpu && t->device.device_type != kDLCPU && t->device.device_type != kDLCUDAHost)
    base_throw(
        BASE_UNSUPPORTED, trace_here.loc,
        "the tensor is on a device of type %d, and must be in host memory or on an NVIDIA GPU",
        (int)t->device.device_type);
  if (t->ndim < 0 || t->ndim > BASE_MAX_RANK || (t->ndim && !t->shape))
    TRACE_THROW("the tensor has %d axes, or no shape", t->ndim);
  const base_dtype dtype = dtype_from(t->dtype);
  ir_dims shape = {0}, strides = {0};
  for (int k = 0; k < t->ndim; k++) {
    if (t->shape[k] < 0) TRACE_THROW("the tensor has the negative size %" PRId64, t->shape[k]);
    ir_dims_push(&shape, t->shape[k]);
    if (t->strides) ir_dims_push(&strides, t->strides[k]);
  }
  char *data = t->data ? (char *)t->data + t->byte_offset : NULL;
  if (data ? (uintptr_t)data % base_dtype_bytes(base_real_dtype(dtype)) != 0
           : ir_dims_find(&shape, 0) < 0)
    TRACE_THROW("the tensor's data is NULL, or is not aligned for %s", base_dtypes[dtype].name);
  trace_array *array =
      trace_wrap(data, dtype, &shape, t->strides ? &strides : NULL, r->owner = TRACE_NEW(borrowed));
  if (on_gpu && !array->layout.dense)
    base_throw(
        BASE_UNSUPPORTED, trace_here.loc,
        "a tensor on a GPU must be dense and in row-major order\n  hint: make it contiguous first");
  if (on_gpu) array = trace_wrap_on_gpu(data, dtype, &shape, r->owner);
  array->read_only =
      trace_tag(c->tags, "RG_READ_ONLY") ||
      (r->tensor.versioned && r->tensor.versioned->flags & DLPACK_FLAG_BITMASK_READ_ONLY);
  return array;
}

static rg_array take_over(const char *name, managed tensor, trace_args tags) {
  request r = {.tensor = tensor};
  const rg_array array = {trace_make(borrow, &(trace_call){name, .tags = tags, .data = &r})};
  if (array.id) r.owner->tensor = tensor;
  return array;
}

rg_array(rg_from_dlpack)(DLManagedTensor *tensor, int count, const rg_arg *tags) {
  return take_over(__func__, (managed){.plain = tensor}, (trace_args){count, tags});
}

rg_array(rg_from_dlpack_versioned)(DLManagedTensorVersioned *tensor, int count,
                                   const rg_arg *tags) {
  return take_over(__func__, (managed){.versioned = tensor}, (trace_args){count, tags});
}
