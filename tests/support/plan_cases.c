#include "support/plan_cases.h"

#include "compile/internal.h"
#include "io/file.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *next_line(const char *at) { return at + strcspn(at, "\n") + !!strchr(at, '\n'); }

/* The rest of the line, if it starts with "// KEY: "; else NULL. */
static const char *directive(const char *line, const char *key) {
  const char *start = test_format("// %s: ", key);
  if (strncmp(line, start, strlen(start)) != 0) return NULL;
  line += strlen(start);
  return test_format("%.*s", (int)strcspn(line, "\n"), line);
}

const char *test_case_setting(const char *text, const char *key, const char *otherwise) {
  const char *line = strstr(text, test_format("// %s: ", key));
  return line ? directive(line, key) : otherwise;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* A pattern that ends in a digit does not match the start of a longer number. */
static bool starts_with(const char *at, const char *pattern) {
  while (*pattern) {
    if (strncmp(pattern, "{{", 2) != 0) {
      if (*at++ != *pattern++) return false;
      continue;
    }
    char *end;
    if (!is_digit(*at)) return false;
    long long number = strtoll(at, &end, 10);
    if (pattern[2] == '<' && number > atoll(pattern + strlen("{{<="))) return false;
    at = end;
    pattern = strstr(pattern, "}}") + 2;
  }
  return !is_digit(pattern[-1]) || !is_digit(*at);
}

static const char *find(const char *at, const char *pattern) {
  for (; *at; at++)
    if (starts_with(at, pattern)) return at;
  return NULL;
}

/* `lines` are those after an AFTER. */
static void check_listing(const char *title, const char *lines, const char *listing) {
  const char *from = listing, *pattern;
  const char *forbidden_at = NULL; /* the first match of a CHECK-NOT since the last CHECK */
  for (; *lines && !directive(lines, "AFTER"); lines = next_line(lines)) {
    if ((pattern = directive(lines, "CHECK-NOT"))) {
      const char *found = find(from, pattern);
      if (found && (!forbidden_at || found < forbidden_at)) forbidden_at = found;
    } else if ((pattern = directive(lines, "CHECK"))) {
      const char *found = find(from, pattern);
      if (!found) {
        fputs(listing, stderr);
        fail_msg("%s: no line has '%s' where it should", title, pattern);
        return;
      }
      if (forbidden_at && forbidden_at < found) break;
      forbidden_at = NULL;
      from = next_line(found);
    }
  }
  if (forbidden_at) fail_msg("%s: a CHECK-NOT matches '%.60s'", title, forbidden_at);
}

typedef struct {
  const char *title, *text;
  compile_options options;
  test_planner *plan;
  int listings_checked;
} plan_case;

static void check_pass(void *context, const char *pass, const char *listing) {
  plan_case *c = context;
  const char *after = strstr(c->text, test_format("// AFTER: %s\n", pass));
  if (!after) return;
  check_listing(c->title, next_line(after), listing);
  c->listings_checked++;
}

static void check_passes(void *context) {
  plan_case *c = context;
  test_program program = test_parse(c->text);
  compile_options options = c->options;
  options.print = check_pass;
  options.print_context = c;
  compile_lower(program.module, program.entry, &options, &(compile_report){0});
  c->plan(c->text, program, &options);
  int listings = 0;
  for (const char *line = c->text; *line; line = next_line(line))
    listings += directive(line, "AFTER") != NULL;
  assert_int_equal(c->listings_checked, listings);
}

static void check_case(plan_case c, const char *text) {
  c.title = test_format("%.*s", (int)strcspn(text, "\n"), text);
  c.text = text;
  c.options.no_opt = strstr(text, "// NO-OPT");
  c.options.verify_each = true;
  test_protect(check_passes, &c);
  test_arrays args = test_random_args(text, 1);
  test_assert_close(test_run(text, c.options, args), test_run(text, TEST_REFERENCE, args),
                    atof(test_case_setting(text, "TOLERANCE", "0")));
}

static void check_file(void *context) {
  const plan_case *c = context;
  const io_file *file = io_file_in(test_arena(), c->title);
  const char *text = test_format("%.*s", (int)file->size, file->bytes);
  for (const char *at = strstr(text, "// -----"), *end; at; at = end) {
    end = strstr(at + 1, "// -----");
    check_case(*c, end ? test_format("%.*s", (int)(end - at), at) : at);
  }
}

void test_plan_cases(const char *pattern, compile_options options, test_planner *plan) {
  glob_t files;
  assert_int_equal(glob(pattern, 0, NULL, &files), 0);
  for (size_t i = 0; i < files.gl_pathc; i++)
    test_protect(check_file, &(plan_case){files.gl_pathv[i], .options = options, .plan = plan});
  globfree(&files);
}
