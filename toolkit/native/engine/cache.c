#include "cache.h"

#include <string.h>

enum { CACHE_BYTES = 64 << 20, MOST_TYPES = 50000, CHARS_PER_TYPE = 16 };

// Empties the cache, and makes it large enough for one call's words even if all are new.
static void renew(Work *work, Cache *cache, const Word *words, int count, int width) {
    size_t chars = 0;
    for (int i = 0; i < count; i++)
        chars += (size_t)words[i].length;
    int stride = round_up(width, PANEL);
    int capacity = at_least(count, at_most(CACHE_BYTES / (stride * (int)sizeof(float)), MOST_TYPES));
    cache->whole = false;
    cache->arena.failure = work->arena->failure;
    empty_arena(&cache->arena);
    cache->indices = new_map(&cache->arena, capacity);
    cache->chars_capacity = chars + (size_t)capacity * CHARS_PER_TYPE;
    cache->chars = NEW(&cache->arena, uint32_t, cache->chars_capacity);
    cache->chars_used = 0;
    cache->rows = new_rows(&(Work){&cache->arena, work->kernels}, capacity, width);
}

static int add(Cache *cache, Word word) {
    uint32_t *kept = cache->chars + cache->chars_used;
    memcpy(kept, word.chars, (size_t)word.length * sizeof(uint32_t));
    cache->chars_used += (size_t)word.length;
    int index = cache->indices.count;
    map_set(&cache->indices, (Word){kept, word.length}, index);
    return index;
}

// Looks the words up, and says whether those that are absent would fit.
static bool finds_room(const Cache *cache, const Word *words, int count, int *indices) {
    map_get_all(&cache->indices, words, count, indices);
    int absent = 0;
    size_t chars = 0;
    for (int i = 0; i < count; i++) {
        absent += indices[i] == ABSENT;
        chars += indices[i] == ABSENT ? (size_t)words[i].length : 0;
    }
    return absent <= cache->rows.count - cache->indices.count && chars <= cache->chars_capacity - cache->chars_used;
}

const float **cached_rows(Work *work, Cache *cache, const Word *words, int count, int width, Fill *fill,
                          const void *context) {
    const float **found = NEW(work->arena, const float *, count);
    Mark start = mark(work->arena);
    int *indices = NEW(work->arena, int, count);
    if (!cache->whole || !finds_room(cache, words, count, indices)) {
        renew(work, cache, words, count, width);
        for (int i = 0; i < count; i++)
            indices[i] = ABSENT;
    }

    Word *new_words = NEW(work->arena, Word, count);
    int first_new = cache->indices.count;
    cache->whole = false;
    for (int i = 0; i < count; i++) {
        int index =
            indices[i] == ABSENT ? map_get(&cache->indices, words[i]) : indices[i]; // it may be new in this call
        if (index == ABSENT) {
            index = add(cache, words[i]);
            new_words[index - first_new] = words[i];
        }
        found[i] = row_at(cache->rows, index);
    }
    if (cache->indices.count > first_new)
        fill(work, context, new_words, some_rows(cache->rows, first_new, cache->indices.count - first_new));
    cache->whole = true;
    release(work->arena, start);
    return found;
}
