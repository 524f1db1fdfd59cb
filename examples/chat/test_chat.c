/* Compares the chat's model with that of transformers, over a conversation that is longer than a
 * page of the cache. Or, given a number of tokens, it prints how many it makes in a second.
 *
 *   test_chat FOLDER [TOKENS]
 */
#include "../common/common.h"
#include "smollm.h"

#include <stdlib.h>

/* These are in make_data.py too. */
static const char *const messages[] = {"What is the capital of Switzerland?",
                                       "Explain in 3 steps how a rainbow forms, naïvely.",
                                       "Which country did I ask about first?"};
enum { LONGEST_REPLY = 120 };

typedef struct {
  rg_array tokens; /* the whole conversation */
  rg_array logits; /* of the likeliest tokens, at each token of a reply */
  int steps;
} Record;

static rg_array read_and_record(SmolLM *model, const int32_t *tokens, int count, Record *record,
                                rg_array likeliest) {
  rg_assign(rg_at(record->tokens, RG_RANGE(model->length, model->length + count)),
            rg_from(tokens, RG_I32, RG_SHAPE(count)));
  rg_list next = smollm_read(model, tokens, count);
  rg_assign(rg_at(record->logits, record->steps),
            rg_at(rg_get(next, 1), rg_at(likeliest, record->steps)));
  record->steps++;
  return rg_get(next, 0);
}

static void compare(SmolLM *model) {
  rg_list expected = rg_load(EXAMPLES_DATA "/smollm.npz");
  rg_array likeliest = rg_find(expected, "likeliest");
  Record record = {rg_zeros_like(rg_find(expected, "tokens")),
                   .logits = rg_zeros_like(rg_find(expected, "logits"))};
  for (size_t turn = 0; turn < sizeof messages / sizeof *messages; turn++) {
    int32_t tokens[CONTEXT];
    int count = smollm_prompt(model, messages[turn], tokens, CONTEXT);
    for (int i = 0; i <= LONGEST_REPLY; i++, count = 1) {
      double token = rg_item(read_and_record(model, tokens, count, &record, likeliest));
      if (rg_failed()) return;
      if ((tokens[0] = (int32_t)token) == END_OF_TURN) break;
    }
  }
  check("tokens that differ",
        rg_item(rg_sum(rg_not_equal(record.tokens, rg_find(expected, "tokens")))), 0);
  check("error of the logits", relative_error(record.logits, rg_find(expected, "logits")), 1e-4);
  rg_array original = rg_log_softmax(rg_find(expected, "original_logits"));
  rg_array gaps = rg_mul(rg_exp(original), rg_sub(original, rg_log_softmax(record.logits)));
  check("divergence from the unquantised model, in nats a token",
        rg_item(rg_sum(gaps)) / record.steps, 0.01);
}

/* As llama-bench does it: one token at a time, from an empty cache, after a run to warm up. */
static void time_tokens(SmolLM *model, int count) {
  double start = 0;
  for (int run = 0; run < 2; run++) {
    start = seconds();
    for (model->length = 0; model->length < count;) {
      RG_SCOPE;
      rg_item(rg_get(smollm_read(model, &(int32_t){1000 + model->length}, 1), 0));
    }
  }
  printf("%.2f\n", count / (seconds() - start));
}

int main(int argc, char **argv) {
  long count = argc == 3 ? strtol(argv[2], NULL, 10) : 1;
  if (argc < 2 || argc > 3 || count < 1 || count > CONTEXT) {
    fputs("usage: test_chat FOLDER [TOKENS]\n", stderr);
    return 2;
  }
  RG_SCOPE;
  SmolLM model;
  bool is_open = smollm_open(&model, argv[1]);
  if (is_open && argc == 2) compare(&model);
  if (is_open && argc == 3) time_tokens(&model, (int)count);
  smollm_close(&model);
  return !is_open || rg_failed();
}
