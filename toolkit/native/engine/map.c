#include "map.h"

Map new_map(Arena *arena, int capacity) {
    uint32_t size = 2;
    while (size < 2 * (uint32_t)capacity)
        size *= 2;
    return (Map){.entries = NEW(arena, Entry, capacity), .slots = ZEROS(arena, int, size), .mask = size - 1};
}

// Seeded by an address, which differs from run to run, so that no text can be made to collide.
static uint32_t hash_of(const Map *map, Word word) {
    uint64_t hash = (uintptr_t)map->slots;
    for (int i = 0; i < word.length; i++) {
        hash = (hash ^ word.chars[i]) * 0x9E3779B97F4A7C15u;
        hash ^= hash >> 32;
    }
    return (uint32_t)hash;
}

static bool same(Word a, Word b) {
    if (a.length != b.length)
        return false;
    uint32_t difference = 0;
    for (int i = 0; i < a.length; i++)
        difference |= a.chars[i] ^ b.chars[i];
    return !difference;
}

// The word's slot, or the empty one where it would go.
static int *slot_of(const Map *map, Word word, uint32_t hash) {
    for (uint32_t index = hash;; index++) {
        int *slot = &map->slots[index & map->mask];
        if (!*slot || (map->entries[*slot - 1].hash == hash && same(map->entries[*slot - 1].word, word)))
            return slot;
    }
}

int map_get(const Map *map, Word word) {
    int slot = *slot_of(map, word, hash_of(map, word));
    return slot ? map->entries[slot - 1].number : ABSENT;
}

void map_set(Map *map, Word word, int number) {
    uint32_t hash = hash_of(map, word);
    int *slot = slot_of(map, word, hash);
    if (!*slot)
        *slot = ++map->count;
    map->entries[*slot - 1] = (Entry){word, hash, number};
}
