// From words to spans: the head of ner and sentiment, with its decoding.
#pragma once

#include "crf.h"
#include "sentences.h"

enum { MOST_LEVELS = 16, MOST_TAGS = 4096 };

// Nested spans have a CRF for each level, over the same states.
typedef struct {
    Matrix from_word, from_sentence;
    Crf crf;
} Level;

typedef struct {
    SentenceEncoder encoder;
    Recurrent own_layer; // without one, it has no directions
    Level levels[MOST_LEVELS];
    int level_count, tags;
    Table term_emissions; // what a word's tag in the term list adds. Without a list it has no rows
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

Tagger *read_tagger(Work *work, Arrays *arrays, Fallback fallback);
// Both functions take two caches.
// The tags' scores: for each word, one level's after another's.
void score_tags(Work *work, const Tagger *tagger, Cache *caches, Sentences sentences, Rows emissions);
// One result for each sentence. They are allocated in `results`, which is not the work's arena.
Tagged *tag(Work *work, const Tagger *tagger, Cache *caches, Sentences sentences, Arena *results);
