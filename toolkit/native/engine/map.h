// A hash table from words to numbers.
#pragma once

#include "arena.h"
#include "words.h"

enum { ABSENT = -1 };

typedef struct {
    Word word; // not copied: its characters must outlive the map
    int number;
} Entry;

// Most searches fail on the hash, without touching an entry.
typedef struct {
    uint32_t hash;
    int entry; // its index plus one, or 0
} Slot;

typedef struct {
    Entry *entries;
    Slot *slots;
    uint32_t mask;
    int count;
} Map;

// With room for `capacity` words, which the caller must not exceed.
Map new_map(Arena *arena, int capacity);
int map_get(const Map *map, Word word);
// `map_get` for many words, whose waits for memory then overlap.
void map_get_all(const Map *map, const Word *words, int count, int *numbers);
void map_set(Map *map, Word word, int number);
