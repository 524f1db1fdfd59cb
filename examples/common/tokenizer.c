/* Byte-pair encoding.
 *
 * Marks, such as <|endoftext|>, are tokens of their own. Two patterns cut the text between them
 * into pieces, and those into words. Each byte of a word starts as a token, and neighbours are
 * merged in the order of merges.txt. The bytes have the first numbers, and each line of the file
 * makes the next token from the two that it spells. Spellings write each byte as a visible
 * character. */
#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <errno.h>
#include <pcre2.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 256, MOST_TOKENS = 50257, NO_TOKEN = INT32_MAX, LONGEST_LINE = 300 };

struct Vocabulary {
  int32_t first_mark, first_byte, end_of_merges;
  const char *missing_bytes; /* they have no token, and are dropped from a text */
  const char *piece_pattern;
  const char *marks[18]; /* ends in NULL */
};

const Vocabulary gpt2_vocabulary = {50256, 0, 50256, "", "(?s).+", {"<|endoftext|>"}};

const Vocabulary smollm_vocabulary = {
    0,
    17,
    49152,
    "\x04\x06\x13\x14\x16\x1d\xc0\xc1\xf1\xf2\xf5\xf6\xf7\xf8\xf9\xfa\xfb\xfc\xfd\xfe\xff",
    "\\p{N}|\\P{N}+",
    {"<|endoftext|>", "<|im_start|>", "<|im_end|>", "<repo_name>", "<reponame>", "<file_sep>",
     "<filename>", "<gh_stars>", "<issue_start>", "<issue_comment>", "<issue_closed>",
     "<jupyter_start>", "<jupyter_text>", "<jupyter_code>", "<jupyter_output>", "<jupyter_script>",
     "<empty_output>"}};

/* PCRE2's own \s takes one character more than Unicode's white space. */
#define SPACE "\\p{White_Space}"
static const char word_pattern[] = "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^" SPACE
                                   "\\p{L}\\p{N}]+|" SPACE "+(?![^" SPACE "])|" SPACE "+";

typedef struct {
  char *spelling;
  char pair[sizeof "50255 50255"]; /* the numbers of the halves: its key among the merges */
  int32_t left, right;             /* the halves; for a byte, its value and -1 */
} Token;

struct Tokenizer {
  const Vocabulary *vocabulary;
  int32_t first_merge;
  Token tokens[MOST_TOKENS];
  int32_t token_of_byte[BYTES];
  struct hsearch_data by_spelling, by_pair;
  pcre2_code *pieces, *words;
  pcre2_match_data *match;
};

static bool enter(struct hsearch_data *table, char *key, Token *token) {
  ENTRY *entry = NULL;
  return key && hsearch_r((ENTRY){key, token}, ENTER, &entry, table);
}

static int32_t find(Tokenizer *t, struct hsearch_data *table, char *key) {
  ENTRY *entry = NULL;
  if (!hsearch_r((ENTRY){key, NULL}, FIND, &entry, table)) return NO_TOKEN;
  return (int32_t)((Token *)entry->data - t->tokens);
}

/* The visible bytes come first, and stand for themselves. The others are U+0100 and up. */
static bool add_bytes(Tokenizer *t) {
  int32_t id = t->vocabulary->first_byte;
  for (int wants_visible = 1; wants_visible >= 0; wants_visible--)
    for (int byte = 0, hidden = 0; byte < BYTES; byte++) {
      bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      if (is_visible != wants_visible) continue;
      int code = is_visible ? byte : BYTES + hidden++;
      bool is_missing = byte && strchr(t->vocabulary->missing_bytes, byte);
      t->token_of_byte[byte] = is_missing ? NO_TOKEN : id;
      if (is_missing) continue;
      char narrow[] = {(char)code, 0};
      char wide[] = {(char)(0xc0 | code >> 6), (char)(0x80 | (code & 0x3f)), 0};
      Token *token = &t->tokens[id++];
      *token = (Token){.spelling = strdup(code < 0x80 ? narrow : wide), .left = byte, .right = -1};
      if (!enter(&t->by_spelling, token->spelling, token)) return false;
    }
  t->first_merge = id;
  return true;
}

static bool add_merge(Tokenizer *t, Token *token, char *line) {
  line[strcspn(line, "\r\n")] = 0;
  char *space = strchr(line, ' ');
  if (!space) return false;
  *space = 0;
  token->left = find(t, &t->by_spelling, line);
  token->right = find(t, &t->by_spelling, space + 1);
  if (token->left == NO_TOKEN || token->right == NO_TOKEN) return false;
  memmove(space, space + 1, strlen(space + 1) + 1);
  token->spelling = strdup(line);
  snprintf(token->pair, sizeof token->pair, "%d %d", (uint16_t)token->left, (uint16_t)token->right);
  return enter(&t->by_spelling, token->spelling, token) && enter(&t->by_pair, token->pair, token);
}

static pcre2_code *compile(const char *pattern) {
  return pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &(int){0},
                       &(PCRE2_SIZE){0}, NULL);
}

static bool prepare(Tokenizer *t, const Vocabulary *vocabulary) {
  t->vocabulary = vocabulary;
  t->pieces = compile(vocabulary->piece_pattern);
  t->words = compile(word_pattern);
  t->match = pcre2_match_data_create(1, NULL);
  return t->pieces && t->words && t->match && hcreate_r((size_t)2 * MOST_TOKENS, &t->by_spelling) &&
         hcreate_r((size_t)2 * MOST_TOKENS, &t->by_pair) && add_bytes(t);
}

static bool read_merges(Tokenizer *t, const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) {
    fprintf(stderr, "%s: error: %s\n  hint: 'make models' downloads it\n", path, strerror(errno));
    return false;
  }
  char line[LONGEST_LINE];
  int id = t->first_merge, end = t->vocabulary->end_of_merges;
  if (fgets(line, sizeof line, file)) /* the version */
    while (id < end && fgets(line, sizeof line, file) && add_merge(t, &t->tokens[id], line)) id++;
  fclose(file);
  if (id < end)
    fprintf(stderr, "%s:%d: error: expected one of the model's merges\n", path,
            id - t->first_merge + 2);
  return id == end;
}

Tokenizer *tokenizer_open(const char *merges_path, const Vocabulary *vocabulary) {
  Tokenizer *t = calloc(1, sizeof *t);
  if (!t || !prepare(t, vocabulary))
    fputs("error: the tokeniser needs PCRE2 10.40 or later, and 8 MB of memory\n", stderr);
  else if (read_merges(t, merges_path))
    return t;
  tokenizer_close(t);
  return NULL;
}

void tokenizer_close(Tokenizer *tokenizer) {
  if (!tokenizer) return;
  for (int id = 0; id < MOST_TOKENS; id++) free(tokenizer->tokens[id].spelling);
  hdestroy_r(&tokenizer->by_spelling);
  hdestroy_r(&tokenizer->by_pair);
  pcre2_match_data_free(tokenizer->match);
  pcre2_code_free(tokenizer->pieces);
  pcre2_code_free(tokenizer->words);
  free(tokenizer);
}

/* Merges the pair that comes first in the file until none is left, and returns the new count. */
static size_t merge(Tokenizer *t, int32_t *tokens, size_t count) {
  for (;; count--) {
    int32_t best = NO_TOKEN;
    size_t at = 0;
    for (size_t i = 0; i + 1 < count; i++) {
      char pair[sizeof t->tokens->pair];
      snprintf(pair, sizeof pair, "%d %d", (uint16_t)tokens[i], (uint16_t)tokens[i + 1]);
      int32_t merged = find(t, &t->by_pair, pair);
      if (merged < best) best = merged, at = i;
    }
    if (best == NO_TOKEN) return count;
    tokens[at] = best;
    memmove(&tokens[at + 1], &tokens[at + 2], (count - at - 2) * sizeof *tokens);
  }
}

/* The length of the match at `at`, or 0 if the text is not UTF-8. */
static size_t match(Tokenizer *t, const pcre2_code *pattern, const char *text, size_t length,
                    size_t at) {
  uint32_t options = PCRE2_ANCHORED | (at ? PCRE2_NO_UTF_CHECK : 0);
  if (pcre2_match(pattern, (PCRE2_SPTR)text, length, at, options, t->match, NULL) < 0) return 0;
  return pcre2_get_ovector_pointer(t->match)[1] - at;
}

/* These append tokens. There is room for one a byte. */

static bool encode_words(Tokenizer *t, const char *text, size_t length, int32_t *tokens,
                         size_t *count) {
  for (size_t at = 0; at < length;) {
    size_t end = at + match(t, t->words, text, length, at), kept = 0;
    if (end == at) return false;
    int32_t *word = tokens + *count;
    for (; at < end; at++) {
      int32_t token = t->token_of_byte[(unsigned char)text[at]];
      if (token != NO_TOKEN) word[kept++] = token;
    }
    *count += merge(t, word, kept);
  }
  return true;
}

static bool encode_pieces(Tokenizer *t, const char *text, size_t length, int32_t *tokens,
                          size_t *count) {
  for (size_t at = 0, bytes; at < length; at += bytes)
    if (!(bytes = match(t, t->pieces, text, length, at)) ||
        !encode_words(t, text + at, bytes, tokens, count))
      return false;
  return true;
}

static bool encode_text(Tokenizer *t, const char *text, bool has_marks, int32_t *tokens,
                        size_t *count) {
  const char *const *marks = t->vocabulary->marks;
  for (const char *at = text; has_marks && (at = strchr(at, '<')); at++)
    for (int i = 0; marks[i]; i++) {
      if (strncmp(at, marks[i], strlen(marks[i])) != 0) continue;
      if (!encode_pieces(t, text, (size_t)(at - text), tokens, count)) return false;
      tokens[(*count)++] = t->vocabulary->first_mark + i;
      text = at + strlen(marks[i]);
    }
  return encode_pieces(t, text, strlen(text), tokens, count);
}

static int encode(Tokenizer *tokenizer, const char *text, bool has_marks, int32_t *tokens,
                  int capacity) {
  int32_t *all = calloc(strlen(text) + 1, sizeof *all);
  size_t count = 0;
  int result = -1;
  if (!all) {
    fputs("error: out of memory\n", stderr);
  } else if (!encode_text(tokenizer, text, has_marks, all, &count)) {
    fputs("error: the text is not UTF-8\n", stderr);
  } else if (count > (size_t)capacity) {
    fprintf(stderr, "error: the text has %zu tokens, and at most %d fit\n", count, capacity);
  } else {
    memcpy(tokens, all, count * sizeof *all);
    result = (int)count;
  }
  free(all);
  return result;
}

int tokenizer_encode(Tokenizer *tokenizer, const char *text, int32_t *tokens, int capacity) {
  return encode(tokenizer, text, true, tokens, capacity);
}

int tokenizer_encode_plain(Tokenizer *tokenizer, const char *text, int32_t *tokens, int capacity) {
  return encode(tokenizer, text, false, tokens, capacity);
}

void tokenizer_print(const Tokenizer *tokenizer, int32_t token, FILE *file) {
  const Vocabulary *vocabulary = tokenizer->vocabulary;
  if (token < vocabulary->first_byte || token >= vocabulary->end_of_merges) {
    fputs(vocabulary->marks[token - vocabulary->first_mark], file);
  } else if (token < tokenizer->first_merge) {
    fputc(tokenizer->tokens[token].left, file);
  } else {
    tokenizer_print(tokenizer, tokenizer->tokens[token].left, file);
    tokenizer_print(tokenizer, tokenizer->tokens[token].right, file);
  }
}
