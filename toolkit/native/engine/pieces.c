#include "pieces.h"

#include <limits.h>
#include <string.h>

enum { ASCII = 128, MERGE_COLUMNS = 3, NO_MERGE = INT_MAX };

bool is_plain(Word word) {
    if (!word.length || word.length > MOST_PLAIN_CHARS)
        return false;
    for (int i = 0; i < word.length; i++)
        if (word.chars[i] <= ' ' || word.chars[i] > '~' || (i && word.chars[i] == '\''))
            return false;
    return true;
}

Word lowered(Word word, uint32_t chars[MOST_PLAIN_CHARS]) {
    for (int i = 0; i < word.length; i++)
        chars[i] = is_upper(word.chars[i]) ? word.chars[i] - 'A' + 'a' : word.chars[i];
    return (Word){chars, word.length};
}

// The pair's entry, or the empty one where it would go. A new word asks a dozen times, so this is no `Map`.
static Ranked *ranked(const Vocabulary *vocabulary, const int32_t *pair) {
    uint64_t hash = ((uint64_t)pair[0] << 32 | (uint64_t)pair[1]) * 0x9E3779B97F4A7C15u;
    for (uint32_t index = (uint32_t)(hash >> 40);; index++) {
        Ranked *entry = &vocabulary->ranks[index & vocabulary->rank_mask];
        if (entry->rank == NO_MERGE || (entry->left == pair[0] && entry->right == pair[1]))
            return entry;
    }
}

static void read_merges(Arrays *arrays, const char *name, int size, Vocabulary *vocabulary) {
    Indices merges = read_indices(arrays, named(arrays, "%s.merges", name), ANY, MERGE_COLUMNS, size);
    vocabulary->bytes = read_indices(arrays, named(arrays, "%s.bytes", name), ASCII, 1, size).values;
    vocabulary->merges = merges.values;
    vocabulary->rank_mask = 1;
    while (vocabulary->rank_mask < 2 * (uint32_t)merges.rows)
        vocabulary->rank_mask = 2 * vocabulary->rank_mask + 1;
    vocabulary->ranks = NEW(arrays->arena, Ranked, vocabulary->rank_mask + 1);
    for (uint32_t i = 0; i <= vocabulary->rank_mask; i++)
        vocabulary->ranks[i].rank = NO_MERGE;
    for (int rank = 0; rank < merges.rows; rank++) {
        const int32_t *pair = vocabulary->merges + (size_t)rank * MERGE_COLUMNS;
        *ranked(vocabulary, pair) = (Ranked){pair[0], pair[1], rank};
    }
}

// The strings are stored in the order of their pieces, each followed by a line break.
static void read_strings(Arrays *arrays, const char *name, int size, Vocabulary *vocabulary) {
    Array stored = read_array(arrays, named(arrays, "%s.strings", name), INT8, ANY, 1);
    uint32_t *chars = NEW(arrays->arena, uint32_t, stored.rows);
    vocabulary->unknown = read_number(arrays, named(arrays, "%s.unknown", name), 0, size - 1);
    vocabulary->map = new_map(arrays->arena, size);
    int piece = 0;
    int start = 0;
    for (int i = 0; i < stored.rows; i++) {
        chars[i] = ((const uint8_t *)stored.data)[i];
        if (chars[i] != '\n')
            continue;
        if (piece == size)
            fail(arrays->arena, "%s has more strings than its table has rows", name);
        map_set(&vocabulary->map, (Word){chars + start, i - start}, piece++);
        start = i + 1;
    }
}

Vocabulary read_vocabulary(Arrays *arrays, const char *name, int size) {
    Vocabulary vocabulary = {.scheme = (Scheme)read_number(arrays, named(arrays, "%s.scheme", name), 0, WHOLE_WORDS)};
    if (vocabulary.scheme == BYTE_PAIRS || vocabulary.scheme == BYTE_PAIRS_BY_RUN)
        read_merges(arrays, name, size, &vocabulary);
    else
        read_strings(arrays, name, size, &vocabulary);
    return vocabulary;
}

static int rank_of(const Vocabulary *vocabulary, const int32_t *pair) {
    return ranked(vocabulary, pair)->rank;
}

// Starts from single bytes, and merges the pair of the lowest rank until none has one.
static int byte_pairs(const Vocabulary *vocabulary, Word word, bool after_space, int32_t *pieces) {
    int count = 0;
    if (after_space)
        pieces[count++] = vocabulary->bytes[' '];
    for (int i = 0; i < word.length; i++)
        pieces[count++] = vocabulary->bytes[word.chars[i]];
    int ranks[MOST_PIECES];
    for (int i = 0; i + 1 < count; i++)
        ranks[i] = rank_of(vocabulary, pieces + i);

    while (count > 1) {
        int best = 0;
        for (int i = 1; i + 1 < count; i++)
            best = ranks[i] < ranks[best] ? i : best;
        if (ranks[best] == NO_MERGE)
            break;
        pieces[best] = vocabulary->merges[ranks[best] * MERGE_COLUMNS + 2];
        count--;
        for (int i = best + 1; i < count; i++) {
            pieces[i] = pieces[i + 1];
            ranks[i - 1] = ranks[i];
        }
        if (best > 0)
            ranks[best - 1] = rank_of(vocabulary, pieces + best - 1);
        if (best + 1 < count)
            ranks[best] = rank_of(vocabulary, pieces + best);
    }
    return count;
}

static bool of_one_kind(uint32_t a, uint32_t b) {
    return is_digit(a) == is_digit(b) && is_alphanumeric(a) == is_alphanumeric(b);
}

static int byte_pairs_by_run(const Vocabulary *vocabulary, Word word, int32_t *pieces) {
    int count = 0;
    for (int start = 0, end = 1; start < word.length; start = end++) {
        while (end < word.length && of_one_kind(word.chars[start], word.chars[end]))
            end++;
        count += byte_pairs(vocabulary, (Word){word.chars + start, end - start}, start == 0, pieces + count);
    }
    return count;
}

// Takes the longest known string each time. All but the first are written with ## in front.
static int longest_matches(const Vocabulary *vocabulary, Word run, int32_t *pieces) {
    uint32_t chars[2 + MOST_PLAIN_CHARS] = {'#', '#'};
    int count = 0;
    for (int start = 0; start < run.length; count++) {
        int prefix = start ? 2 : 0;
        int length = run.length - start;
        memcpy(chars + 2, run.chars + start, (size_t)length * sizeof(uint32_t));
        for (; length > 0; length--) {
            pieces[count] = map_get(&vocabulary->map, (Word){chars + 2 - prefix, prefix + length});
            if (pieces[count] != ABSENT)
                break;
        }
        if (!length) {
            pieces[0] = vocabulary->unknown;
            return 1;
        }
        start += length;
    }
    return count;
}

// Each punctuation mark stands alone.
static int word_pieces(const Vocabulary *vocabulary, Word word, int32_t *pieces) {
    int count = 0;
    for (int start = 0, end = 1; start < word.length; start = end++) {
        while (end < word.length && is_alphanumeric(word.chars[start]) && is_alphanumeric(word.chars[end]))
            end++;
        count += longest_matches(vocabulary, (Word){word.chars + start, end - start}, pieces + count);
    }
    return count;
}

static int whole_word(const Vocabulary *vocabulary, Word word, int32_t *pieces) {
    uint32_t chars[MOST_PLAIN_CHARS];
    pieces[0] = map_get(&vocabulary->map, word);
    if (pieces[0] == ABSENT)
        pieces[0] = map_get(&vocabulary->map, lowered(word, chars));
    return pieces[0] != ABSENT;
}

int find_pieces(const Vocabulary *vocabulary, Word word, int32_t pieces[MOST_PIECES]) {
    uint32_t chars[MOST_PLAIN_CHARS];
    switch (vocabulary->scheme) {
    case BYTE_PAIRS:
        return byte_pairs(vocabulary, word, is_alphanumeric(word.chars[0]), pieces);
    case BYTE_PAIRS_BY_RUN:
        return byte_pairs_by_run(vocabulary, word, pieces);
    case WORD_PIECES:
        return word_pieces(vocabulary, word, pieces);
    case LOWER_WORD_PIECES:
        return word_pieces(vocabulary, lowered(word, chars), pieces);
    default:
        return whole_word(vocabulary, word, pieces);
    }
}
