/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include <string.h>

typedef struct base_map_slot slot;

uint64_t base_hash_bytes(uint64_t hash, const void *bytes, size_t count) {
  const char *at = bytes;
  uint64_t word;
  for (; count >= sizeof word; count -= sizeof word, at += sizeof word) {
    memcpy(&word, at, sizeof word);
    hash = base_hash_word(hash, word);
  }
  word = (uint64_t)count << 56;
  if (count) memcpy(&word, at, count);
  return base_hash_word(hash, word);
}

uint64_t base_hash_string(const char *text) { return base_hash_bytes(0, text, strlen(text)); }

static size_t first_slot(const base_map *map, uint64_t hash) {
  return (size_t)(hash * 0x9E3779B97F4A7C15u >> 32) & (map->capacity - 1);
}

static slot *probe(const base_map *map, uint64_t hash, base_map_match *match, const void *key) {
  for (size_t i = first_slot(map, hash);; i = (i + 1) & (map->capacity - 1)) {
    slot *s = &map->slots[i];
    if (!s->item || (s->hash == hash && (!match || match(s->item, key)))) return s;
  }
}

static void grow(base_map *map) {
  base_map old = *map;
  size_t capacity = old.capacity ? 4 * old.capacity : 32;
  map->slots = BASE_NEW(map->arena, slot, capacity);
  map->capacity = capacity;
  for (size_t from = 0; from < old.capacity; from++) {
    if (!old.slots[from].item) continue;
    size_t to = first_slot(map, old.slots[from].hash);
    while (map->slots[to].item) to = (to + 1) & (capacity - 1);
    map->slots[to] = old.slots[from];
  }
}

void *base_map_find(const base_map *map, uint64_t hash, base_map_match *match, const void *key) {
  return map->capacity ? probe(map, hash, match, key)->item : NULL;
}

void base_map_put(base_map *map, uint64_t hash, base_map_match *match, const void *key,
                  void *item) {
  if (2 * map->len >= map->capacity) grow(map);
  slot *s = probe(map, hash, match, key);
  map->len += !s->item;
  *s = (slot){hash, item};
}
