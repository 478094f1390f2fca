// From words to spans: the head of ner and sentiment, with its decoding.
#pragma once

#include "cache.h"
#include "crf.h"
#include "lexicon.h"

enum { MOST_LEVELS = 16, MOST_TAGS = 4096 };

// Nested spans have a CRF for each level, over the same states.
typedef struct {
    Matrix from_word, from_sentence;
    Crf crf;
} Level;

typedef struct {
    Backbone backbone;
    Lexicon lexicon;
    float spelling;
    Recurrent own_layer; // without one, it has no directions
    Level levels[MOST_LEVELS];
    int level_count, tags;
    // What a word's match in a term list adds, by its tag there. Without a list they have no rows.
    Rows term_projections;
    Table term_emissions;
} Tagger;

// `first` and `last` count words within the text.
typedef struct {
    int first, last, label, level;
    double probability;
} Span;

typedef struct {
    Span *spans; // by level, then in the order of the text
    int count;
} Tagged;

// Texts as words. `terms` has each word's tag in the term list, or is NULL.
typedef struct {
    const Word *words;
    const int32_t *terms;
    Sequences sequences;
} Sentences;

Tagger *read_tagger(Work *work, Arrays *arrays, Fallback fallback);
// Both functions take two caches.
// The tags' scores: for each word, one level's after another's.
void score_tags(Work *work, const Tagger *tagger, Cache *caches, Sentences sentences, Rows emissions);
// One result for each sentence. They are allocated in `results`, which is not the work's arena.
Tagged *tag(Work *work, const Tagger *tagger, Cache *caches, Sentences sentences, Arena *results);
