#include "ir/fault.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *quoted(base_arena *arena, const char *string) {
  base_text text = {.arena = arena};
  base_text_put(&text, "\"");
  for (const unsigned char *c = (const unsigned char *)string; *c; c++)
    base_text_format(&text, *c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\%02X" : "%c", *c);
  base_text_put(&text, "\"");
  return text.at;
}

const char *ir_unquoted(base_arena *arena, const char *setting) {
  if (!setting || *setting != '"') return NULL;
  char *string = BASE_NEW(arena, char, strlen(setting)), *end = string;
  for (const char *c = setting + 1; *c && *c != '"'; c++) {
    if (*c == '\\' && isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2])) {
      *end++ = (char)strtol((char[]){c[1], c[2], 0}, NULL, 16);
      c += 2;
    } else {
      *end++ = *(c += *c == '\\' && c[1]);
    }
  }
  return string;
}

static void fail_if(ir_builder *b, ir_value *wrong, ir_value *detail, const char *message,
                    bool may_wait) {
  base_arena *temp = base_temp_open();
  const ir_setting settings[] = {{"file", quoted(temp, b->loc.file ? b->loc.file : "")},
                                 {"line", base_arena_format(temp, "%d : i32", b->loc.line)},
                                 {"message", quoted(temp, message)},
                                 {"may_wait", "true"}};
  const ir_custom_attrs attrs = {
      .target = IR_FAULT, true, {BASE_COUNT(settings) - !may_wait, settings}};
  ir_build(b,
           &(ir_spec){IR_CUSTOM_CALL, 2, 0, .in = (ir_value *[]){wrong, detail}, .attrs = &attrs});
  base_temp_close(temp);
}

void ir_fail_if(ir_builder *b, ir_value *wrong, ir_value *detail, const char *message) {
  fail_if(b, wrong, detail, message, false);
}

void ir_fail_later_if(ir_builder *b, ir_value *wrong, const char *message) {
  fail_if(b, wrong, ir_full(b, ir_with_dtype(b->module, wrong->type, BASE_I64), 0), message, true);
}

bool ir_is_fault(const ir_op *op) {
  return op->code == IR_CUSTOM_CALL && strcmp(op->custom->target, IR_FAULT) == 0 &&
         op->in_count == 2 && op->out_count == 0 && ir_dtype(op->in[0]) == BASE_BOOL &&
         ir_dtype(op->in[1]) == BASE_I64 && ir_dims_equal(ir_shape(op->in[0]), ir_shape(op->in[1]));
}

bool ir_is_later_fault(const ir_op *op) {
  return ir_is_fault(op) && ir_setting_text(op->custom->settings, "may_wait");
}

ir_fault ir_fault_of(base_arena *arena, const ir_op *op) {
  const ir_settings settings = op->custom->settings;
  const char *file = ir_unquoted(arena, ir_setting_text(settings, "file"));
  const char *message = ir_unquoted(arena, ir_setting_text(settings, "message"));
  const double line = ir_setting_number(settings, "line", 0);
  const base_loc loc = {.file = file, line > 0 && line < INT32_MAX ? (int32_t)line : 0};
  return (ir_fault){file && *file ? loc : op->loc, message ? message : "a check failed"};
}

/* The line, the file and the message, as three strings in a row. */
base_text ir_fault_pack(base_arena *arena, ir_fault fault) {
  const char *parts[] = {base_arena_format(arena, "%d", fault.loc.line),
                         fault.loc.file ? fault.loc.file : "", fault.message};
  base_text packed = {.arena = arena};
  for (int i = 0; i < BASE_COUNT(parts); i++)
    base_text_append(&packed, parts[i], strlen(parts[i]) + 1);
  return packed;
}

bool ir_fault_report(const char *packed, int64_t detail, base_error *error) {
  const char *file = packed + strlen(packed) + 1, *message = file + strlen(file) + 1;
  const char *gap = strstr(message, "{}");
  const base_loc loc = {.file = *file ? file : NULL, (int32_t)strtol(packed, NULL, 10)};
  if (!gap) return base_fail(error, BASE_INVALID, loc, "%s", message);
  const char *second = strchr(gap + 2, '{');
  char *rest = NULL;
  const int64_t radix = second ? strtoll(second + 1, &rest, 10) : 0;
  if (radix > 0 && *rest == '}') {
    const bool borrows = detail % radix < 0;
    return base_fail(error, BASE_INVALID, loc, "%.*s%" PRId64 "%.*s%" PRId64 "%s",
                     (int)(gap - message), message, detail / radix - borrows,
                     (int)(second - gap - 2), gap + 2, detail % radix + (borrows ? radix : 0),
                     rest + 1);
  }
  return base_fail(error, BASE_INVALID, loc, "%.*s%" PRId64 "%s", (int)(gap - message), message,
                   detail, gap + 2);
}
