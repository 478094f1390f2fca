#include "terms.h"

#include <stdlib.h>

#include "rows.h"

// A slot's facts. Its label, plus one, stands above them.
enum { IS_USED = 1, GOES_ON = 2, ASKS_SPELLING = 4, LABEL_UNIT = 8 };

static uint64_t mixed(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 29;
}

static uint64_t word_hash(Terms terms, const uint32_t *chars, int length) {
    uint64_t hash = terms.seed;
    for (int i = 0; i < length; i++)
        hash = mixed(hash, chars[i]);
    return hash;
}

// What the hash of a run of words starts from. Spellings have their own, so they share the table with the keys.
static uint64_t origin(KeyKind kind) {
    return kind == SPELLING ? 0xD1B54A32D192ED03u : 0x8CB92BA72F3D8DD7u;
}

static uint32_t home_of(Terms terms, uint64_t hash) {
    return (uint32_t)((hash >> 32) * terms.size >> 32);
}

// The hash's slot, or the empty one where it would go. NULL in a table that is full.
static TermSlot *slot_of(Terms terms, uint64_t hash) {
    uint32_t index = home_of(terms, hash);
    for (uint32_t tried = 0; tried < terms.size; tried++) {
        TermSlot *slot = &terms.slots[index];
        if (!slot->facts || (slot->high == (uint32_t)(hash >> 32) && slot->low == (uint32_t)hash))
            return slot;
        index = index + 1 < terms.size ? index + 1 : 0;
    }
    return NULL;
}

static int32_t facts_of(Terms terms, uint64_t hash) {
    const TermSlot *slot = slot_of(terms, hash);
    return slot ? slot->facts : 0;
}

bool add_term(Terms terms, Word key, KeyKind kind, int label) {
    uint64_t hash = origin(kind);
    for (int start = 0, end = 0; end < key.length; end++) {
        if (key.chars[end] != '\n')
            continue;
        hash = mixed(hash, word_hash(terms, key.chars + start, end - start));
        start = end + 1;
        TermSlot *slot = slot_of(terms, hash);
        if (!slot)
            return false;
        int32_t facts =
            start < key.length ? GOES_ON : (label + 1) * LABEL_UNIT | (kind == CASE_DECIDES) * ASKS_SPELLING;
        *slot = (TermSlot){(uint32_t)(hash >> 32), (uint32_t)hash, slot->facts | IS_USED | facts};
    }
    return true;
}

static int label_of(Terms terms, int32_t facts, const Word *words, int count) {
    if (facts & ASKS_SPELLING) {
        uint64_t hash = origin(SPELLING);
        for (int i = 0; i < count; i++)
            hash = mixed(hash, word_hash(terms, words[i].chars, words[i].length));
        int32_t of_spelling = facts_of(terms, hash);
        facts = of_spelling >= LABEL_UNIT ? of_spelling : facts;
    }
    return facts / LABEL_UNIT - 1;
}

// Whether this edge of one of the model's words is none to a reader: they part `BRCA1` and `don't`.
static bool is_inside_a_word(Text text, int offset) {
    if (!offset || offset == text.length || is(text, offset - 1, SPACE))
        return false;
    if (text.chars[offset] == '\'' && offset + 1 < text.length && text.chars[offset + 1] == 't')
        return !is(text, offset + 2, ANY_LETTER | DIGIT | MARK) &&
               (offset + 2 == text.length || text.chars[offset + 2] != '_');
    return (is(text, offset - 1, DIGIT) && is(text, offset, ALPHABETIC)) ||
           (is(text, offset - 1, ALPHABETIC) && is(text, offset, DIGIT));
}

typedef struct {
    int first, count, label;
} Candidate;

static int longer_first(const void *first, const void *second) {
    const Candidate *a = first;
    const Candidate *b = second;
    return a->count != b->count ? b->count - a->count : a->first - b->first;
}

static int find_candidates(Terms terms, const Word *words, const uint64_t *hashes, int count, Candidate *candidates) {
    // A large table lies far from the core, so all of a text's first steps are asked for at once.
    for (int i = 0; i < count; i++) {
        uint64_t alone = mixed(origin(CASELESS), hashes[i]);
        PREFETCH(&terms.slots[home_of(terms, alone)]);
        PREFETCH(&terms.slots[home_of(terms, mixed(alone, hashes[at_most(i + 1, count - 1)]))]);
    }
    int found = 0;
    for (int first = 0; first < count; first++) {
        uint64_t hash = origin(CASELESS);
        int32_t facts = GOES_ON;
        for (int length = 1; facts & GOES_ON && length <= at_most(count - first, MOST_TERM_WORDS); length++) {
            hash = mixed(hash, hashes[first + length - 1]);
            facts = facts_of(terms, hash);
            int label = label_of(terms, facts, words + first, length);
            if (label >= 0)
                candidates[found++] = (Candidate){first, length, label};
        }
        if (facts & GOES_ON && count - first > MOST_TERM_WORDS)
            return TOO_LONG_A_TERM;
    }
    return found;
}

int find_terms(Arena *arena, Terms terms, Text text, const uint32_t *caseless, int splitter, const bool *is_barred,
               Match **found) {
    Word *words = NEW(arena, Word, text.length);
    int count = split_words(text, splitter, words, text.length);
    uint64_t *hashes = NEW(arena, uint64_t, count);
    for (int i = 0; i < count; i++)
        hashes[i] = word_hash(terms, caseless + (words[i].chars - text.chars), words[i].length);
    Candidate *candidates = allocate(arena, (size_t)count, MOST_TERM_WORDS * sizeof(Candidate));
    int candidate_count = find_candidates(terms, words, hashes, count, candidates);
    if (candidate_count == TOO_LONG_A_TERM)
        return TOO_LONG_A_TERM;
    qsort(candidates, (size_t)candidate_count, sizeof(Candidate), longer_first);

    // All that is taken is at least as long, so a stretch is free if both its ends are.
    bool *is_taken = ZEROS(arena, bool, count);
    Match *matches = *found = NEW(arena, Match, count);
    int matched = 0;
    for (int i = 0; i < candidate_count; i++) {
        int first = candidates[i].first;
        int last = first + candidates[i].count - 1;
        int start = (int)(words[first].chars - text.chars);
        int end = (int)(words[last].chars - text.chars) + words[last].length;
        if (is_taken[first] || is_taken[last] || is_barred[start] || is_barred[end] || is_inside_a_word(text, start) ||
            is_inside_a_word(text, end))
            continue;
        for (int word = first; word <= last; word++)
            is_taken[word] = true;
        matches[matched++] = (Match){start, end, candidates[i].label};
    }
    return matched;
}
