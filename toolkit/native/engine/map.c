#include "map.h"

#include "rows.h"

Map new_map(Arena *arena, int capacity) {
    uint32_t size = 2;
    while (size < 2 * (uint32_t)capacity)
        size *= 2;
    return (Map){.entries = NEW(arena, Entry, capacity), .slots = ZEROS(arena, Slot, size), .mask = size - 1};
}

// Seeded by an address, which differs from run to run, so that no text can be made to collide.
static uint32_t hash_of(const Map *map, Word word) {
    uint64_t hash = (uintptr_t)map->slots;
    for (int i = 0; i < word.length; i += 2) {
        uint64_t second = i + 1 < word.length ? word.chars[i + 1] : UINT32_MAX;
        hash = (hash ^ word.chars[i] ^ second << 32) * 0x9E3779B97F4A7C15u;
        hash ^= hash >> 32;
    }
    return (uint32_t)(hash * 0x9E3779B97F4A7C15u >> 32);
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
static Slot *slot_of(const Map *map, Word word, uint32_t hash) {
    for (uint32_t index = hash;; index++) {
        Slot *slot = &map->slots[index & map->mask];
        if (!slot->entry || (slot->hash == hash && same(map->entries[slot->entry - 1].word, word)))
            return slot;
    }
}

int map_get(const Map *map, Word word) {
    int entry = slot_of(map, word, hash_of(map, word))->entry;
    return entry ? map->entries[entry - 1].number : ABSENT;
}

void map_get_all(const Map *map, const Word *words, int count, int *numbers) {
    enum { TOGETHER = 32 };
    for (int first = 0; first < count; first += TOGETHER) {
        int some = at_most(count - first, TOGETHER);
        uint32_t hashes[TOGETHER];
        for (int i = 0; i < some; i++) {
            hashes[i] = hash_of(map, words[first + i]);
            PREFETCH(&map->slots[hashes[i] & map->mask]);
        }
        for (int i = 0; i < some; i++)
            PREFETCH(&map->entries[at_least(map->slots[hashes[i] & map->mask].entry - 1, 0)]);
        for (int i = 0; i < some; i++) {
            int entry = slot_of(map, words[first + i], hashes[i])->entry;
            numbers[first + i] = entry ? map->entries[entry - 1].number : ABSENT;
        }
    }
}

void map_set(Map *map, Word word, int number) {
    uint32_t hash = hash_of(map, word);
    Slot *slot = slot_of(map, word, hash);
    if (!slot->entry)
        *slot = (Slot){hash, ++map->count};
    map->entries[slot->entry - 1] = (Entry){word, number};
}
