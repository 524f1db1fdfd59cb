/* Reads an expression at its outer level: the arguments of calls, subscripts and initialisers are
 * passed over. A compound literal is then a type in parentheses with a brace after it. */
#include "trace/host/literal.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

/* The text after the bracket that closes the one at `at`, and after any spaces. */
static const char *after_group(const char *at) {
  int depth = 0;
  do {
    if (*at == '"' || *at == '\'') {
      const char quote = *at++;
      while (*at && *at != quote) at += *at == '\\' && at[1] ? 2 : 1;
      if (!*at) break;
    } else {
      depth += !!strchr("([{", *at) - !!strchr(")]}", *at);
    }
  } while (*++at && depth > 0);
  return at + strspn(at, " ");
}

static bool is_in_name(char c) { return isalnum((unsigned char)c) || c == '_'; }

/* Whether the type at `type` has a star, leaving aside the lengths of arrays. */
static bool holds_pointers(const char *type) { return type[1 + strcspn(type + 1, "*[)")] == '*'; }

trace_literal_use trace_find_literal(const char *text) {
  int literals = 0;
  bool is_alone = true;
  for (const char *at = text; *at;) {
    if (is_in_name(*at)) {
      while (is_in_name(*at)) at++;
      at += strspn(at, " ");
      while (*at == '(') at = after_group(at);
      /* A name before the literal is part of a cast, or has an operator after it. */
      is_alone &= !literals;
    } else if (*at == '(' && *after_group(at) == '{') {
      literals += !holds_pointers(at);
      at = after_group(after_group(at));
    } else {
      is_alone &= strchr(literals ? ") " : "(&* )", *at) != NULL;
      at = strchr("[{\"'", *at) ? after_group(at) : at + 1;
    }
  }
  if (!literals) return TRACE_NO_LITERAL;
  return literals == 1 && is_alone ? TRACE_ONLY_LITERAL : TRACE_MAYBE_LITERAL;
}
