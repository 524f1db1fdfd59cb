/* Reads a module of PTX. It refuses what it does not know, and leaves types to ptxas to check. */
#include "memory.h"
#include "ptx.h"

#include <ctype.h>
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  ptx_slot slot;
  ptx_space space; /* GENERIC for a register */
  int count;       /* of the registers that %r<N> declares */
  int label;       /* its instruction, plus 1 */
  cuda_function function;
} symbol;

typedef struct {
  int instruction;
  const symbol *label;
} jump;

typedef struct {
  cuda_module module;
  base_arena *temp;
  const char *next;
  char token[256];
  int line, shared_bytes;
  base_map globals, locals;
  cuda_function function; /* NULL between functions */
  BASE_LIST(jump) jumps;
} parser;

/* Tokens */

static _Noreturn void refuse(const parser *p, const char *why, const char *what) {
  base_throw(BASE_INVALID, (base_loc){"PTX", p->line, 0}, "%s '%s'", why, what);
}

static size_t word_length(const char *at) {
  size_t n = 0;
  while (isalnum((unsigned char)at[n]) || (at[n] && strchr("_$%.", at[n]))) n++;
  return n;
}

static void advance(parser *p) {
  for (;; p->next++) {
    if (strncmp(p->next, "//", 2) == 0) p->next += strcspn(p->next, "\n");
    if (!isspace((unsigned char)*p->next)) break;
    p->line += *p->next == '\n';
  }
  size_t n = *p->next == '"' ? strcspn(p->next + 1, "\"") + 2 : word_length(p->next);
  if (!n && *p->next) n = 1;
  if (n >= sizeof p->token) refuse(p, "too long a word after", p->token);
  memcpy(p->token, p->next, n);
  p->token[n] = 0;
  p->next += n;
}

static bool is(const parser *p, const char *token) { return strcmp(p->token, token) == 0; }

static bool take(parser *p, const char *token) {
  if (!is(p, token)) return false;
  advance(p);
  return true;
}

static void expect(parser *p, const char *token) {
  if (!take(p, token)) refuse(p, base_arena_format(p->temp, "expected '%s', not", token), p->token);
}

static uint64_t number(parser *p) {
  const bool is_negative = take(p, "-");
  if (!isdigit((unsigned char)p->token[0])) refuse(p, "expected a number, not", p->token);
  const bool is_float = p->token[0] == '0' && p->token[1] && strchr("fFdD", p->token[1]);
  char *end;
  const uint64_t n = is_float ? strtoull(p->token + 2, &end, 16) : strtoull(p->token, &end, 0);
  if (*end && strcmp(end, "U") != 0) refuse(p, "cannot read the number", p->token);
  advance(p);
  return is_negative ? -n : n;
}

/* The position of a word in a list of words that each end with a space, or -1. */
static int position_in(const char *list, const char *word) {
  const size_t n = strlen(word);
  for (int i = 0; *list; i++, list = strchr(list, ' ') + 1)
    if (strncmp(list, word, n) == 0 && list[n] == ' ') return i;
  return -1;
}

static ptx_type type_named(const char *word) {
  if (strcmp(word, "pred") == 0) return (ptx_type){'p', 1};
  if (strcmp(word, "bf16") == 0) return (ptx_type){'h', 16};
  const int size = word[0] && strchr("busf", word[0]) ? position_in("8 16 32 64 ", word + 1) : -1;
  return size < 0 ? (ptx_type){0} : (ptx_type){word[0], (uint8_t)(8 << size)};
}

static ptx_space space_named(const char *word) {
  if (strcmp(word, "const") == 0) return GLOBAL;
  return (ptx_space)(position_in("global shared local param ", word) + 1);
}

/* Names. A later one hides an earlier. */

static symbol *declare(parser *p, const char *name) {
  symbol *s = BASE_NEW(p->temp, symbol, 1);
  base_map_put(p->function ? &p->locals : &p->globals, base_hash_string(name), NULL, NULL, s);
  return s;
}

static symbol *find(const parser *p, const char *name) {
  symbol *s = base_map_find(&p->locals, base_hash_string(name), NULL, NULL);
  return s ? s : base_map_find(&p->globals, base_hash_string(name), NULL, NULL);
}

static symbol named(parser *p) {
  const int special = position_in("%zero _ %tid.x %tid.y %tid.z %ntid.x %ntid.y %ntid.z %ctaid.x "
                                  "%ctaid.y %ctaid.z %nctaid.x %nctaid.y %nctaid.z %laneid ",
                                  p->token);
  symbol found = {.slot.at.reg = special};
  const symbol *s = find(p, p->token);
  if (s && !s->count) {
    found = *s;
  } else if (special <= 0) {
    char *digits = p->token + strlen(p->token);
    while (digits > p->token && isdigit((unsigned char)digits[-1])) digits--;
    const int index = (int)strtol(digits, NULL, 10);
    s = find(p, base_arena_format(p->temp, "%.*s<", (int)(digits - p->token), p->token));
    if (!s || !*digits || index >= s->count) refuse(p, "nothing is called", p->token);
    found.slot.at.reg = s->slot.at.reg + index;
  }
  advance(p);
  return found;
}

static symbol *label_named(parser *p, const char *name) {
  symbol *s = find(p, name);
  return s ? s : declare(p, name);
}

/* Variables */

static uint64_t reserve(int *used, int bytes, int alignment) {
  const int start = (*used + alignment - 1) / alignment * alignment;
  *used = start + bytes;
  return (uint64_t)start;
}

static void free_variable(void *address) { memory_free(*(cuda_pointer *)address); }

static cuda_pointer global_variable(parser *p, int bytes, int element_bytes) {
  const cuda_pointer address = memory_allocate((size_t)bytes, p->module->context);
  base_arena_own(&p->module->arena, free_variable,
                 base_arena_copy(&p->module->arena, &address, 1, sizeof address));
  memset(memory_at(address, (size_t)bytes), 0, (size_t)bytes);
  if (!take(p, "=")) return address;
  const bool is_list = take(p, "{");
  cuda_pointer at = address;
  do {
    const uint64_t value = number(p);
    memcpy(memory_at(at, (size_t)element_bytes), &value, (size_t)element_bytes);
    at += (size_t)element_bytes;
  } while (is_list && take(p, ","));
  if (is_list) expect(p, "}");
  return address;
}

static symbol *variable(parser *p, ptx_space space, ptx_type type, int alignment) {
  const char *name = base_arena_format(p->temp, "%s", p->token);
  advance(p);
  cuda_function f = p->function;
  symbol *s = declare(p, is(p, "<") ? base_arena_format(p->temp, "%s<", name) : name);
  if (space == GENERIC) {
    if (!f) refuse(p, "a register outside a function:", name);
    if (take(p, "<")) s->count = (int)number(p), expect(p, ">");
    s->slot.at.reg = f->registers;
    f->registers += s->count ? s->count : 1;
    return s;
  }
  int bytes = type.bits / 8;
  if (take(p, "[")) bytes *= is(p, "]") ? 0 : (int)number(p), expect(p, "]");
  ptx_operand *at = &s->slot.at;
  s->slot.bytes = bytes;
  s->space = space;
  if (space == GLOBAL)
    at->number = global_variable(p, bytes, type.bits / 8);
  else if (space == SHARED && !bytes)
    at->reg = DYNAMIC;
  else if (space == SHARED)
    at->number = reserve(f ? &f->shared_bytes : &p->shared_bytes, bytes, alignment);
  else if (!f)
    refuse(p, "a local variable outside a function:", name);
  else if (space == PARAMETER && f->is_kernel && !f->code.capacity)
    at->number = reserve(&f->parameter_bytes, bytes, alignment);
  else /* the parameters of other functions, and of calls, are local variables too */
    s->space = LOCAL, *at = (ptx_operand){FRAME, reserve(&f->local_bytes, bytes, alignment)};
  return s;
}

/* Returns the last that it declares. */
static symbol *declaration(parser *p, bool is_list) {
  const ptx_space space = space_named(p->token + 1);
  if (!space && !is(p, ".reg")) refuse(p, "cannot read", p->token);
  ptx_type type = {0};
  int alignment = 0;
  for (advance(p); p->token[0] == '.';) {
    if (take(p, ".align")) {
      alignment = (int)number(p);
    } else {
      if (!type.bits) type = type_named(p->token + 1);
      advance(p);
    }
  }
  if (!type.bits) refuse(p, "no type for", p->token);
  symbol *s;
  do s = variable(p, space, type, alignment ? alignment : type.bits / 8);
  while (is_list && take(p, ","));
  return s;
}

/* Instructions */

static bool read_modifier(ptx_instruction *i, const char *word, bool compares) {
  static const uint8_t outcomes[] = {2, 5, 1, 3, 4, 6, 1, 3, 4, 6, 10, 13, 9, 11, 12, 14, 7, 8};
  static const int roundings[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  int k;
  if (type_named(word).bits)
    *(i->type.bits ? &i->from : &i->type) = type_named(word);
  else if (space_named(word))
    i->space = space_named(word);
  else if (compares &&
           (k = position_in("eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan ",
                            word)) >= 0)
    i->outcomes = outcomes[k];
  else if ((k = position_in("rn rz rm rp rni rzi rmi rpi ", word)) >= 0)
    i->rounding = roundings[k % 4], i->flags |= k >= 4 ? WHOLE : 0;
  else if ((k = position_in("hi wide sat ftz NaN acquire release volatile nc - to ", word)) >= 0)
    i->flags |= 1 << k;
  else if (position_in("relaxed acq_rel ", word) >= 0)
    i->flags |= word[0] == 'r' ? STRONG : ACQUIRES | RELEASES;
  else if (position_in("v2 v4 ", word) >= 0)
    i->lanes = (uint8_t)(word[1] - '0');
  else if (position_in("and or xor popc up down bfly idx all ballot l r ", word) >= 0)
    i->mode = word[0];
  else if (strcmp(word, "any") == 0)
    i->mode = 'o';
  else
    return position_in("lo sync aligned uni approx full cta gpu gl sys sc ca cg cs wrap red ",
                       word) >= 0;
  return true;
}

static ptx_operand operand(parser *p, ptx_instruction *i) {
  if (take(p, "!")) i->flags |= NEGATED;
  if (is(p, "-") || isdigit((unsigned char)p->token[0])) return (ptx_operand){ZERO, number(p)};
  const bool is_address = take(p, "[");
  const symbol s = named(p);
  ptx_operand at = s.slot.at;
  if (take(p, "+") || is(p, "-")) at.number += number(p);
  if (!is_address) return at;
  if (s.space) i->space = s.space;
  expect(p, "]");
  return at;
}

static void operands(parser *p, ptx_instruction *i, int count) {
  for (; !is(p, ";"); take(p, ",")) {
    const int first = count;
    const bool is_vector = take(p, "{");
    do {
      if (count == MOST_OPERANDS) refuse(p, "too many operands at", p->token);
      i->at[count++] = operand(p, i);
    } while (is_vector && take(p, ","));
    if (take(p, "|")) i->second_result = named(p).slot.at.reg;
    if (!is_vector) continue;
    expect(p, "}");
    i->lanes = (uint8_t)(count - first);
    if (i->action == COMPUTE) i->action = first ? PACK : UNPACK;
  }
}

static void call_slots(parser *p, ptx_call *call) {
  if (!take(p, "(")) return;
  for (; !take(p, ")"); take(p, ",")) {
    const bool is_number = is(p, "-") || isdigit((unsigned char)p->token[0]);
    BASE_PUSH(&p->module->arena, &call->slots,
              is_number ? (ptx_slot){.at.number = number(p)} : named(p).slot);
  }
  take(p, ",");
}

static void call(parser *p, ptx_instruction *i) {
  i->call = BASE_NEW(&p->module->arena, ptx_call, 1);
  call_slots(p, i->call);
  i->call->callee = named(p).function;
  take(p, ",");
  call_slots(p, i->call);
  if (!i->call->callee || i->call->callee->slots.len != i->call->slots.len)
    refuse(p, "the call does not fit its function, before", p->token);
}

static ptx_action action_named(const char *name) {
  static const ptx_action actions[] = {LOAD,  STORE,   ATOMIC,  ATOMIC,  FENCE,
                                       FENCE, BRANCH,  CALL,    RETURN,  RETURN,
                                       TRAP,  BARRIER, BARRIER, SHUFFLE, VOTE};
  const int k = position_in(
      "ld st atom red fence membar bra call ret exit trap bar barrier shfl vote ", name);
  return k < 0 ? COMPUTE : actions[k];
}

static void instruction(parser *p, ptx_instruction i, char *words) {
  const char *name = strsep(&words, "."), *operation = name;
  i.action = action_named(name);
  if (strcmp(name, "nanosleep") == 0 || strcmp(name, "prefetch") == 0) {
    while (*p->token && !take(p, ";")) advance(p);
    return;
  }
  for (const char *word; (word = strsep(&words, "."));) {
    if (i.action == ATOMIC && position_in("add min max and or xor exch cas inc ", word) >= 0)
      operation = word;
    else if (i.action == BARRIER && strcmp(word, "warp") == 0)
      i.action = WARP_BARRIER;
    else if (!read_modifier(&i, word, strcmp(name, "setp") == 0))
      refuse(p, "the stand-in does not know the modifier", word);
  }
  if (i.action == BRANCH) {
    BASE_PUSH(p->temp, &p->jumps, (jump){p->function->code.len, label_named(p, p->token)});
    advance(p);
  } else if (i.action == CALL) {
    call(p, &i);
  } else {
    operands(p, &i, strcmp(name, "red") == 0);
  }
  if (i.action == ATOMIC || i.flags & (ACQUIRES | RELEASES)) i.flags |= STRONG;
  if (i.action == COMPUTE || i.action == ATOMIC) {
    i.compute = ptx_find_compute(operation, &i);
    if (!i.compute) refuse(p, "the stand-in does not know this form of", name);
  }
  expect(p, ";");
  BASE_PUSH(&p->module->arena, &p->function->code, i);
}

static void statement(parser *p) {
  if (take(p, ".pragma")) {
    advance(p);
    expect(p, ";");
  } else if (p->token[0] == '.') {
    declaration(p, true);
    expect(p, ";");
  } else {
    ptx_instruction i = {.lanes = 1, .line = p->line, .second_result = SINK, .at[0].reg = SINK};
    if (take(p, "@")) i.guard_value = !take(p, "!"), i.guard = named(p).slot.at.reg;
    char word[sizeof p->token];
    memcpy(word, p->token, sizeof word);
    advance(p);
    if (take(p, ":"))
      label_named(p, word)->label = p->function->code.len + 1;
    else
      instruction(p, i, word);
  }
}

/* Functions */

static void parameters(parser *p) {
  if (!take(p, "(")) return;
  for (; !take(p, ")"); take(p, ","))
    BASE_PUSH(&p->module->arena, &p->function->slots, declaration(p, false)->slot);
}

static void limits(parser *p, cuda_function f) {
  while (p->token[0] == '.') {
    int unused, *limit = is(p, ".maxntid")   ? &f->most_threads
                         : is(p, ".reqntid") ? &f->exact_threads
                                             : &unused;
    advance(p);
    for (*limit = 1; isdigit((unsigned char)p->token[0]); take(p, ",")) *limit *= (int)number(p);
  }
}

static void body(parser *p, cuda_function f) {
  f->code.at = base_list_grow(&p->module->arena, NULL, &f->code.capacity, sizeof *f->code.at);
  for (int depth = 1; depth;) {
    if (take(p, "{"))
      depth++;
    else if (take(p, "}"))
      depth--;
    else
      statement(p);
  }
  BASE_PUSH(&p->module->arena, &f->code, (ptx_instruction){.action = RETURN, .line = p->line});
  for (const jump *j = p->jumps.at; j < p->jumps.at + p->jumps.len; j++) {
    if (!j->label->label) refuse(p, "a label is missing from", f->name);
    f->code.at[j->instruction].target = j->label->label - 1;
  }
  p->jumps.len = 0;
  f->local_bytes = (f->local_bytes + 15) & ~15;
  f->shared_bytes = (f->shared_bytes + 15) & ~15;
  if (f->shared_bytes > 48 << 10) refuse(p, "more than 48 KiB of static shared memory in", f->name);
  if (f->parameter_bytes > 32764) refuse(p, "too many parameters for", f->name);
  f->most_dynamic_bytes = (48 << 10) - f->shared_bytes;
}

static void function(parser *p, bool is_kernel) {
  struct CUfunc_st header = {.module = p->module,
                             .is_kernel = is_kernel,
                             .registers = FIRST_FREE,
                             .shared_bytes = p->shared_bytes};
  p->function = &header;
  parameters(p);
  header.result_count = header.slots.len;
  header.name = base_arena_format(&p->module->arena, "%s", p->token);
  advance(p);
  parameters(p);
  limits(p, &header);
  p->function = NULL;
  symbol *s = base_map_find(&p->globals, base_hash_string(header.name), NULL, NULL);
  if (!s) {
    s = declare(p, header.name);
    s->function = BASE_NEW(&p->module->arena, struct CUfunc_st, 1);
    BASE_PUSH(&p->module->arena, &p->module->functions, s->function);
  }
  if (!s->function || s->function->code.len) refuse(p, "a second definition of", header.name);
  p->function = s->function;
  *p->function = header;
  if (!take(p, ";")) expect(p, "{"), body(p, p->function);
  p->function = NULL;
  p->locals = (base_map){.arena = p->temp};
}

void ptx_parse(cuda_module module, const char *text) {
  base_arena *temp = base_temp_open();
  parser p = {module, temp, text, .line = 1, .globals.arena = temp, .locals.arena = temp};
  for (advance(&p); *p.token;) {
    if (take(&p, ".version") || take(&p, ".target") || take(&p, ".address_size"))
      advance(&p);
    else if (take(&p, ".entry"))
      function(&p, true);
    else if (take(&p, ".func"))
      function(&p, false);
    else if (!take(&p, ".visible") && !take(&p, ".extern") && !take(&p, ".weak"))
      declaration(&p, true), expect(&p, ";");
  }
  for (int i = 0; i < module->functions.len; i++) {
    cuda_function f = module->functions.at[i];
    if (!f->code.len && strcmp(f->name, "cudaGraphSetConditional") != 0)
      refuse(&p, "nothing defines", f->name);
  }
  base_temp_close(temp);
}
