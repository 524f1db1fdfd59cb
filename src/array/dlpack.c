/* Sharing host memory with other libraries, through DLPack's DLManagedTensor. */
#include "array/common.h"
#include "array/dlpack_abi.h"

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
  DLManagedTensor tensor;
  int64_t shape[BASE_MAX_RANK], strides[BASE_MAX_RANK];
} loan;

static void end_loan(DLManagedTensor *tensor) {
  trace_release(tensor->manager_ctx);
  base_free(tensor);
}

/* Receivers cannot be told that memory is read-only, and some refuse negative strides. */
static bool can_share(const trace_array *x) {
  for (int k = 0; k < x->rank; k++)
    if (x->layout.strides[k] < 0) return false;
  return !x->read_only && !x->layout.table;
}

static void lend(const trace_call *c) {
  trace_check_tags(c->tags, NULL);
  array_require_eager();
  trace_array *x = trace_array_arg(c->args.at[0]);
  trace_require_on_host(x);
  if (!trace_public_dtype(x->dtype)) TRACE_THROW("DLPack has no type for %s", trace_array_str(x));
  if (!can_share(x)) x = trace_copy(x);
  char *data = trace_host_data(x) + x->layout.offset * base_dtype_bytes(x->dtype);
  x->root->storage.lent = true;
  loan *l = base_alloc(sizeof *l);
  if (!l) base_throw_no_memory();
  memcpy(l->shape, x->shape, x->rank * sizeof *l->shape);
  memcpy(l->strides, x->layout.strides, x->rank * sizeof *l->strides);
  l->tensor =
      (DLManagedTensor){{data, {kDLCPU, 0}, x->rank, dl_type_of(x->dtype), l->shape, l->strides, 0},
                        trace_retain(x),
                        end_loan};
  *(DLManagedTensor **)c->data = &l->tensor;
}

DLManagedTensor *(rg_to_dlpack)(rg_array x, int count, const rg_arg *tags) {
  DLManagedTensor *tensor = NULL;
  TRACE_DO(lend, .args = TRACE_ARGS(x), .tags = {count, tags}, .data = &tensor);
  return tensor;
}

/* Borrowing */

typedef struct {
  trace_object object;
  DLManagedTensor *tensor; /* NULL until the call has succeeded */
} borrowed;

static void give_back(void *object) {
  DLManagedTensor *tensor = ((borrowed *)object)->tensor;
  if (tensor && tensor->deleter) tensor->deleter(tensor);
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

typedef struct {
  const DLManagedTensor *tensor;
  borrowed *owner;
} request;

static void *borrow(const trace_call *c) {
  request *r = c->data;
  trace_check_tags(c->tags, "RG_READ_ONLY");
  array_require_eager();
  if (!r->tensor) TRACE_THROW("the tensor is NULL");
  const DLTensor *t = &r->tensor->dl_tensor;
  if (t->device.device_type != kDLCPU && t->device.device_type != kDLCUDAHost)
    base_throw(BASE_UNSUPPORTED, trace_here.loc,
               "the tensor is on a device of type %d, and must be in host memory",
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
  array->read_only = trace_tag(c->tags, "RG_READ_ONLY");
  return array;
}

rg_array(rg_from_dlpack)(DLManagedTensor *tensor, int count, const rg_arg *tags) {
  request r = {.tensor = tensor};
  const rg_array array = TRACE_MAKE(rg_array, borrow, .tags = {count, tags}, .data = &r);
  if (array.id) r.owner->tensor = tensor;
  return array;
}
