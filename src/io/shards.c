/* A checkpoint in several files, as Hugging Face writes one. An index says which shard, in its own
 * folder, has each array:
 *
 *   {"metadata": {...}, "weight_map": {"lm_head.weight": "model-00002-of-00002.safetensors", ...}}
 */
#include "io/format.h"

#include <string.h>

static void close_shard(void *shard) { io_close(shard); }

static bool has_path(const void *shard, const void *path) {
  return strcmp(((const io_archive *)shard)->path, path) == 0;
}

static const io_archive *shard_called(io_archive *index, base_map *shards, const char *file) {
  if (*file == '/' || strstr(file, "../"))
    io_refuse(index, NULL, BASE_INVALID,
              "the shard '%.200s' is outside the index's folder\n  hint: move or link it there",
              file);
  const char *slash = strrchr(index->path, '/');
  const char *path = base_arena_format(
      shards->arena, "%.*s%s", slash ? (int)(slash + 1 - index->path) : 0, index->path, file);
  io_archive *shard = base_map_find(shards, base_hash_string(path), has_path, path);
  if (shard) return shard;
  base_error error = {0};
  if (!(shard = io_open_shard(index, path, &error))) {
    const base_status status = error.status;
    io_refuse(index, NULL, status, "the shard '%.200s': %s", file,
              io_take_cause(shards->arena, &error));
  }
  base_arena_own(&index->arena, close_shard, shard);
  base_map_put(shards, base_hash_string(path), has_path, path, shard);
  return shard;
}

static void list_weights(io_scanner *s, base_map *shards) {
  io_expect(s, "{");
  for (int i = 0; io_next_item(s, i, "}"); i++) {
    const char *name = io_json_key(s), *file = io_json_string(s);
    const io_array *array = io_find(shard_called(s->archive, shards, file), name);
    if (!array)
      io_refuse(s->archive, name, BASE_INVALID,
                "it is not in the shard '%.200s'\n"
                "  hint: download the index and its shards from one revision",
                file);
    io_add(s->archive, (const io_entry *)array);
  }
}

void io_list_shards(io_archive *index) {
  base_arena *temp = base_temp_open();
  io_scanner s = io_json_document(temp, index);
  base_map shards = {.arena = temp};
  io_expect(&s, "{");
  for (int i = 0; io_next_item(&s, i, "}"); i++) {
    if (strcmp(io_json_key(&s), "weight_map") == 0)
      list_weights(&s, &shards);
    else
      io_json_skip(&s);
  }
  io_expect_end(&s);
  if (!index->entries.len)
    io_refuse(index, NULL, BASE_INVALID,
              "this is JSON, but no index of shards: it has no \"weight_map\"\n"
              "  hint: give model.safetensors, or model.safetensors.index.json");
  base_temp_close(temp);
}
