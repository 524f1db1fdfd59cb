/* A chat with SmolLM2. Each line of standard input is a message, and the reply is the likeliest.
 *
 *   chat FOLDER
 *
 * FOLDER holds model.safetensors and merges.txt of HuggingFaceTB/SmolLM2-135M-Instruct. */
#include "smollm.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_REPLY = 512, LONGEST_PROMPT = CONTEXT - LONGEST_REPLY };

static int32_t next_token(SmolLM *model, const int32_t *tokens, int count) {
  RG_SCOPE;
  double token = rg_item(rg_get(smollm_read(model, tokens, count), 0));
  return rg_failed() ? END_OF_TURN : (int32_t)token;
}

static bool reply(SmolLM *model, const char *message) {
  int32_t prompt[LONGEST_PROMPT];
  int count = smollm_prompt(model, message, prompt, LONGEST_PROMPT);
  if (count >= 0 && model->length + count > LONGEST_PROMPT) {
    fputs("note: the conversation is full, so this message begins a new one\n", stderr);
    model->length = 0;
    count = smollm_prompt(model, message, prompt, LONGEST_PROMPT);
  }
  if (count < 0) return false;
  int32_t token = next_token(model, prompt, count);
  for (int i = 0; i < LONGEST_REPLY && token != END_OF_TURN; i++) {
    tokenizer_print(model->tokenizer, token, stdout);
    fflush(stdout);
    token = next_token(model, &token, 1);
  }
  puts(token == END_OF_TURN ? "" : " [cut short]");
  return true;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: chat FOLDER\n", stderr);
    return 2;
  }
  RG_SCOPE;
  SmolLM model;
  bool is_open = smollm_open(&model, argv[1]), all_answered = true;
  char *line = NULL;
  size_t room = 0;
  while (is_open && !rg_failed()) {
    if (isatty(STDIN_FILENO)) fputs("> ", stdout);
    fflush(stdout);
    if (getline(&line, &room, stdin) < 0) break;
    line[strcspn(line, "\r\n")] = 0;
    const char *message = line + strspn(line, " \t");
    if (*message) all_answered &= reply(&model, message);
  }
  free(line);
  smollm_close(&model);
  return !is_open || !all_answered || rg_failed();
}
