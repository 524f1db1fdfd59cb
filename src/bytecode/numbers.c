/* Spelling out what holds numbers: scalars, arrays, tensors and quantised types. */
#include "bytecode/reader.h"

#include "base/decimal.h"

#include <math.h>

/* Leaves the type's name at the end of the text, and returns where it starts. */
static const char *put_type(bytecode_reader *r, int type) {
  const size_t start = r->out.text.len;
  bytecode_put_entry(r, type);
  return r->out.text.at + start;
}

static void take_back(bytecode_reader *r, const char *start) {
  bytecode_rewind(r, (size_t)(start - r->out.text.at));
}

static base_dtype dtype_of(bytecode_reader *r, int type) {
  const char *start = put_type(r, type), *name = strcmp(start, "index") == 0 ? "i64" : start;
  base_dtype dtype = 0;
  while (dtype < BASE_C64 && strcmp(name, base_dtypes[dtype].stablehlo_name) != 0) dtype++;
  if (dtype == BASE_C64)
    BYTECODE_REFUSE(r->file, r->entries.at[type].bytes.at,
                    "numbers of the type '%.80s' are not supported\n"
                    "  hint: convert to f32, or to an integer of 8 to 64 bits, before you export",
                    name);
  take_back(r, start);
  return dtype;
}

static void put_bits(bytecode_reader *r, base_dtype dtype, uint64_t bits) {
  const int unused = 64 - base_dtypes[dtype].bits;
  bits = bits << unused >> unused;
  if (dtype == BASE_BOOL) {
    bytecode_put(r, bits ? "true" : "false");
  } else if (base_is(dtype, BASE_KIND_SIGNED)) {
    base_text_format(&r->out.text, "%lld", (long long)(bits << unused) >> unused);
  } else if (base_is(dtype, BASE_KIND_FLOAT) && isfinite(base_float_decode(dtype, bits))) {
    char digits[BASE_DECIMAL_BYTES];
    base_write_double(digits, base_float_decode(dtype, bits), 17);
    bytecode_put(r, digits);
  } else {
    base_text_format(&r->out.text, base_is(dtype, BASE_KIND_FLOAT) ? "0x%llX" : "%llu",
                     (unsigned long long)bits);
  }
}

void bytecode_put_number(bytecode_reader *r, bytecode_span *in) {
  const int type = bytecode_type(r, in);
  const base_dtype dtype = dtype_of(r, type);
  put_bits(r, dtype,
           base_dtype_bytes(dtype) == 1 ? bytecode_byte(r, in) : (uint64_t)bytecode_signed(r, in));
  if (dtype == BASE_BOOL) return;
  bytecode_put(r, " : ");
  bytecode_put_entry(r, type);
}

static void put_list(bytecode_reader *r, base_dtype dtype, bytecode_span data) {
  const int bytes = base_dtype_bytes(dtype);
  while (data.at < data.end) {
    put_bits(r, dtype, bytecode_little_endian(bytecode_take(r, &data, bytes).at, bytes));
    if (data.at < data.end) bytecode_put(r, ", ");
  }
}

void bytecode_put_array(bytecode_reader *r, bytecode_span *in) {
  const base_dtype dtype = dtype_of(r, bytecode_type(r, in));
  const bool is_empty = bytecode_number(r, in) == 0;
  base_text_format(&r->out.text, "array<%s%s", base_dtypes[dtype].stablehlo_name,
                   is_empty ? "" : ": ");
  put_list(r, dtype, bytecode_blob(r, in));
  bytecode_put(r, ">");
}

/* Whether it is a tensor<Nxi64> or a tensor<Nxindex>. Passes read a custom call's layouts and the
 * like from their text, and so need them in decimal. */
static bool is_list_of_axes(bytecode_reader *r, int type) {
  const char *start = put_type(r, type), *rest = strchr(start, 'x');
  const bool is_list = rest && (strcmp(rest, "xi64>") == 0 || strcmp(rest, "xindex>") == 0);
  take_back(r, start);
  return is_list;
}

void bytecode_put_elements(bytecode_reader *r, int type, bytecode_span data) {
  if (!data.at) {
    bytecode_put(r, "dense_resource<__elided__>");
  } else if (r->keeps_blobs) {
    base_text_format(&r->out.text, "dense_resource<%d>", r->out.blobs.len);
    BASE_PUSH(r->arena, &r->out.blobs, data);
  } else if (is_list_of_axes(r, type)) {
    const bool has_several = bytecode_size(data) > sizeof(int64_t); /* one stands for all */
    bytecode_put(r, has_several ? "dense<[" : "dense<");
    put_list(r, BASE_I64, data);
    bytecode_put(r, has_several ? "]>" : ">");
  } else {
    bytecode_put(r, "dense<\"0x");
    for (; data.at < data.end; data.at++) base_text_format(&r->out.text, "%02X", *data.at);
    bytecode_put(r, "\">");
  }
  bytecode_put(r, " : ");
  bytecode_put_entry(r, type);
}

static void put_scale(bytecode_reader *r, bytecode_span *scales, bytecode_span *zero_points) {
  put_bits(r, BASE_F64, (uint64_t)bytecode_signed(r, scales));
  base_text_format(&r->out.text, ":%lld", (long long)bytecode_signed(r, zero_points));
}

/* After the types come a scale, a zero point and the bounds; or else the axis, the bounds, a list
 * of scales and a list of zero points. */
void bytecode_put_quantised(bytecode_reader *r, bytecode_span *in, bool per_axis) {
  const bool is_signed = bytecode_number(r, in) & 1;
  const int bits = base_dtypes[dtype_of(r, bytecode_type(r, in))].bits;
  const int expressed = bytecode_type(r, in);
  bytecode_span scales = *in;
  const unsigned long long axis = bytecode_number(r, in);
  if (!per_axis) bytecode_number(r, in);
  const long long least = bytecode_signed(r, in), most = bytecode_signed(r, in);
  base_text_format(&r->out.text, "!quant.uniform<%c%d<%lld:%lld>:", is_signed ? 'i' : 'u', bits,
                   least, most);
  bytecode_put_entry(r, expressed);
  if (!per_axis) {
    bytecode_put(r, ", ");
    put_scale(r, &scales, &scales);
    bytecode_put(r, ">");
    return;
  }
  base_text_format(&r->out.text, ":%llu, {", axis);
  const int count = bytecode_count(r, in);
  scales = *in;
  for (int i = 0; i < count; i++) bytecode_number(r, in);
  if (bytecode_count(r, in) != count)
    bytecode_damaged(r->file, in->at, "a scale has no zero point");
  for (int i = 0; i < count; i++) {
    bytecode_put_comma(r);
    put_scale(r, &scales, in);
  }
  bytecode_put(r, "}>");
}
