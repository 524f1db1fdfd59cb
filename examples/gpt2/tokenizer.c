/* GPT-2's tokeniser.
 *
 * A pattern cuts the text into words. Each byte of a word starts as a token, and neighbours are
 * merged in the order of merges.txt. Tokens 0 to 255 are bytes, and each line of the file makes the
 * next one from the two that it spells. Spellings write each byte as a visible character. */
#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <errno.h>
#include <pcre2.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 256, END_OF_TEXT = 50256, NO_MERGE = INT32_MAX, LONGEST_LINE = 300 };
static const char end_of_text[] = "<|endoftext|>";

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
  Token tokens[END_OF_TEXT];
  int32_t token_of_byte[BYTES];
  struct hsearch_data by_spelling, by_pair;
  pcre2_code *words;
  pcre2_match_data *match;
};

static bool enter(struct hsearch_data *table, char *key, Token *token) {
  ENTRY *entry = NULL;
  return key && hsearch_r((ENTRY){key, token}, ENTER, &entry, table);
}

static int32_t find(Tokenizer *t, struct hsearch_data *table, char *key) {
  ENTRY *entry = NULL;
  if (!hsearch_r((ENTRY){key, NULL}, FIND, &entry, table)) return NO_MERGE;
  return (int32_t)((Token *)entry->data - t->tokens);
}

/* The visible bytes come first, and stand for themselves. The others are U+0100 and up. */
static bool add_bytes(Tokenizer *t) {
  enum { VISIBLE = 188 };
  int visible = 0, hidden = 0;
  for (int byte = 0; byte < BYTES; byte++) {
    bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    int code = is_visible ? byte : BYTES + hidden;
    int32_t id = t->token_of_byte[byte] = is_visible ? visible++ : VISIBLE + hidden++;
    char narrow[] = {(char)code, 0};
    char wide[] = {(char)(0xc0 | code >> 6), (char)(0x80 | (code & 0x3f)), 0};
    Token *token = &t->tokens[id];
    *token = (Token){.spelling = strdup(code < 0x80 ? narrow : wide), .left = byte, .right = -1};
    if (!enter(&t->by_spelling, token->spelling, token)) return false;
  }
  return true;
}

static bool add_merge(Tokenizer *t, Token *token, char *line) {
  line[strcspn(line, "\r\n")] = 0;
  char *space = strchr(line, ' ');
  if (!space) return false;
  *space = 0;
  token->left = find(t, &t->by_spelling, line);
  token->right = find(t, &t->by_spelling, space + 1);
  if (token->left == NO_MERGE || token->right == NO_MERGE) return false;
  memmove(space, space + 1, strlen(space + 1) + 1);
  token->spelling = strdup(line);
  snprintf(token->pair, sizeof token->pair, "%d %d", (uint16_t)token->left, (uint16_t)token->right);
  return enter(&t->by_spelling, token->spelling, token) && enter(&t->by_pair, token->pair, token);
}

static bool prepare(Tokenizer *t) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  t->words = pcre2_compile((PCRE2_SPTR)word_pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &error,
                           &offset, NULL);
  t->match = pcre2_match_data_create(1, NULL);
  return t->words && t->match && hcreate_r((size_t)2 * END_OF_TEXT, &t->by_spelling) &&
         hcreate_r((size_t)2 * END_OF_TEXT, &t->by_pair) && add_bytes(t);
}

static bool read_merges(Tokenizer *t, const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) {
    fprintf(stderr, "%s: error: %s\n  hint: 'make models' downloads it\n", path, strerror(errno));
    return false;
  }
  char line[LONGEST_LINE];
  int id = BYTES;
  if (fgets(line, sizeof line, file)) /* the version */
    while (id < END_OF_TEXT && fgets(line, sizeof line, file) && add_merge(t, &t->tokens[id], line))
      id++;
  fclose(file);
  if (id < END_OF_TEXT)
    fprintf(stderr, "%s:%d: error: expected one of GPT-2's merges\n", path, id - BYTES + 2);
  return id == END_OF_TEXT;
}

Tokenizer *tokenizer_open(const char *merges_path) {
  Tokenizer *t = calloc(1, sizeof *t);
  if (!t || !prepare(t))
    fputs("error: the tokeniser needs PCRE2 10.40 or later, and 8 MB of memory\n", stderr);
  else if (read_merges(t, merges_path))
    return t;
  tokenizer_close(t);
  return NULL;
}

void tokenizer_close(Tokenizer *tokenizer) {
  if (!tokenizer) return;
  for (int id = 0; id < END_OF_TEXT; id++) free(tokenizer->tokens[id].spelling);
  hdestroy_r(&tokenizer->by_spelling);
  hdestroy_r(&tokenizer->by_pair);
  pcre2_match_data_free(tokenizer->match);
  pcre2_code_free(tokenizer->words);
  free(tokenizer);
}

/* Merges the pair that comes first in the file until none is left, and returns the new count. */
static size_t merge(Tokenizer *t, int32_t *tokens, size_t count) {
  for (;; count--) {
    int32_t best = NO_MERGE;
    size_t at = 0;
    for (size_t i = 0; i + 1 < count; i++) {
      char pair[sizeof t->tokens->pair];
      snprintf(pair, sizeof pair, "%d %d", (uint16_t)tokens[i], (uint16_t)tokens[i + 1]);
      int32_t merged = find(t, &t->by_pair, pair);
      if (merged < best) best = merged, at = i;
    }
    if (best == NO_MERGE) return count;
    tokens[at] = best;
    memmove(&tokens[at + 1], &tokens[at + 2], (count - at - 2) * sizeof *tokens);
  }
}

/* Appends the tokens of a text that has no end-of-text mark. There is room for one a byte. */
static bool encode_words(Tokenizer *t, const char *text, size_t length, int32_t *tokens,
                         size_t *count) {
  for (size_t at = 0; at < length;) {
    uint32_t options = PCRE2_ANCHORED | (at ? PCRE2_NO_UTF_CHECK : 0);
    if (pcre2_match(t->words, (PCRE2_SPTR)text, length, at, options, t->match, NULL) < 0)
      return false;
    size_t bytes = pcre2_get_ovector_pointer(t->match)[1] - at;
    int32_t *word = tokens + *count;
    for (size_t i = 0; i < bytes; i++) word[i] = t->token_of_byte[(unsigned char)text[at++]];
    *count += merge(t, word, bytes);
  }
  return true;
}

static bool encode_text(Tokenizer *t, const char *text, int32_t *tokens, size_t *count) {
  for (const char *mark; (mark = strstr(text, end_of_text)); text = mark + strlen(end_of_text)) {
    if (!encode_words(t, text, (size_t)(mark - text), tokens, count)) return false;
    tokens[(*count)++] = END_OF_TEXT;
  }
  return encode_words(t, text, strlen(text), tokens, count);
}

int tokenizer_encode(Tokenizer *tokenizer, const char *text, int32_t *tokens, int capacity) {
  int32_t *all = calloc(strlen(text) + 1, sizeof *all);
  size_t count = 0;
  int result = -1;
  if (!all) {
    fputs("error: out of memory\n", stderr);
  } else if (!encode_text(tokenizer, text, all, &count)) {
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

void tokenizer_print(const Tokenizer *tokenizer, int32_t token, FILE *file) {
  if (token < 0 || token >= END_OF_TEXT) {
    fputs(end_of_text, file);
  } else if (token < BYTES) {
    fputc(tokenizer->tokens[token].left, file);
  } else {
    tokenizer_print(tokenizer, tokenizer->tokens[token].left, file);
    tokenizer_print(tokenizer, tokenizer->tokens[token].right, file);
  }
}
