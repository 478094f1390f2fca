#include "hypotheses.h"

#include <math.h>

#include "backbone.h"

static const uint64_t PRIME = 1099511628211u;

Spelling read_spelling(Arrays *arrays, int vocabulary) {
    return (Spelling){
        .after = read_indices(arrays, "utf8_after", BROKEN + 1, vocabulary, BROKEN + 1).values,
        .kinds = read_indices(arrays, "piece_kinds", vocabulary, 1, PIECE_KINDS).values,
        .vocabulary = vocabulary,
    };
}

static int utf8_after(const Rules *rules, const Hypothesis *hypothesis, int32_t piece) {
    return rules->spelling.after[hypothesis->utf8 * rules->spelling.vocabulary + piece];
}

static bool is_blank(const Rules *rules, int32_t piece) {
    return rules->spelling.kinds[piece] & BLANK;
}

// A word is what stands between spaces.
static bool begins_word(const Rules *rules, const Hypothesis *hypothesis, int32_t piece) {
    int32_t kind = rules->spelling.kinds[piece];
    bool begins = hypothesis->in_gap || (kind & SPACED && hypothesis->piece != JOIN) || kind & UNSPACED;
    return begins && !is_blank(rules, piece) && piece != JOIN;
}

static int recent_words(const Rules *rules) {
    return at_least(rules->no_repeat_ngram - 1, 0);
}

static uint64_t ngram_of(const Rules *rules, const Hypothesis *hypothesis, int32_t piece) {
    uint64_t hash = 0;
    for (int i = 0; i < recent_words(rules); i++) {
        hash = (hash + hypothesis->recent[i]) * 0x9E3779B97F4A7C15u;
        hash ^= hash >> 32;
    }
    return hash + (uint64_t)piece;
}

static bool repeats(const Rules *rules, const Hypothesis *hypothesis, int32_t piece) {
    uint64_t ngram = ngram_of(rules, hypothesis, piece);
    for (; hypothesis; hypothesis = hypothesis->parent)
        if (hypothesis->ngram == ngram)
            return true;
    return false;
}

// How many of the last pieces also stand right before `earlier`'s own.
static int echo(const Hypothesis *last, const Hypothesis *earlier) {
    int count = 0;
    for (earlier = earlier->parent; earlier->length && earlier->piece == last->piece; earlier = earlier->parent) {
        last = last->parent;
        count++;
    }
    return count;
}

static bool loops(const Rules *rules, Bounds bounds, const Hypothesis *hypothesis, int32_t piece, bool begins) {
    int32_t digits = NUMERIC | CONTINUES_WORD;
    if ((rules->spelling.kinds[piece] & digits) == digits)
        return false;
    int phrases = 0;
    int times = 0;
    for (const Hypothesis *earlier = hypothesis; earlier->length; earlier = earlier->parent) {
        if (earlier->piece != piece)
            continue;
        int echoed = echo(hypothesis, earlier);
        int period = hypothesis->length - earlier->length + 1;
        if (1 + echoed / period >= bounds.in_a_row)
            return true;
        phrases += echoed >= rules->phrase_pieces;
        times++;
    }
    return phrases >= bounds.phrase_times + !begins ||
           (rules->spelling.kinds[piece] & SPACED && times >= bounds.word_times);
}

Hypothesis *empty_hypothesis(Arena *arena, const Rules *rules) {
    Hypothesis *empty = NEW(arena, Hypothesis, 1);
    *empty = (Hypothesis){.piece = START, .in_gap = true, .recent = ZEROS(arena, uint64_t, recent_words(rules))};
    return empty;
}

void apply_rules(const Rules *rules, Bounds bounds, const Hypothesis *hypothesis, Candidates *candidates) {
    bool is_full = rules->max_length && hypothesis->words >= rules->max_length;
    for (int i = 0; i < candidates->count; i++) {
        Candidate *candidate = &candidates->pieces[i];
        bool allowed = utf8_after(rules, hypothesis, candidate->piece) != BROKEN;
        bool begins = begins_word(rules, hypothesis, candidate->piece);
        // Where the model wants one word too many, the text ends there, rather than in its third choice.
        if (allowed && is_full && (begins || is_blank(rules, candidate->piece))) {
            candidates->ending = fmaxf(candidates->ending, candidate->score);
            allowed = false;
        }
        allowed = allowed && !loops(rules, bounds, hypothesis, candidate->piece, begins);
        if (!allowed || (rules->no_repeat_ngram && begins && repeats(rules, hypothesis, candidate->piece)))
            candidate->score = -INFINITY;
    }
    if (hypothesis->utf8 || hypothesis->words < rules->min_length)
        candidates->ending = -INFINITY;
}

// A new word pushes the oldest hash out, and every piece goes into the newest.
static uint64_t *recent_after(Arena *arena, const Rules *rules, const Hypothesis *parent, int32_t piece, bool begins) {
    int count = recent_words(rules);
    uint64_t *recent = ZEROS(arena, uint64_t, count);
    for (int i = begins; i < count; i++)
        recent[i - begins] = parent->recent[i];
    if (count && !is_blank(rules, piece))
        recent[count - 1] = recent[count - 1] * PRIME + (uint64_t)piece;
    return recent;
}

Hypothesis *extended(Arena *arena, const Rules *rules, const Hypothesis *parent, int32_t piece, double score) {
    bool begins = begins_word(rules, parent, piece);
    Hypothesis *child = NEW(arena, Hypothesis, 1);
    *child = (Hypothesis){
        .parent = parent,
        .piece = piece,
        .length = parent->length + 1,
        .score = score,
        .utf8 = utf8_after(rules, parent, piece),
        .words = parent->words + begins,
        .in_gap = is_blank(rules, piece) || (parent->in_gap && piece == JOIN),
        .ngram = begins ? ngram_of(rules, parent, piece) : 0,
        .recent = recent_after(arena, rules, parent, piece, begins),
    };
    return child;
}
