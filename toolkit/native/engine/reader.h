// The head of qa: scores of an answer's start and end in a window of the context.
#pragma once

#include "cache.h"
#include "lexicon.h"

// What the cosines between pretrained vectors add.
typedef struct {
    Matrix worth, for_context, for_question;
    const float *gains;
} Likeness;

typedef struct {
    Backbone backbone;
    Lexicon lexicon;
    float spelling; // of the context's words
    bool has_likeness;
    Likeness likeness;
    Matrix from_matches, similar, from_similar;
    Matrix query, key, fuse, from_question;
    Recurrent layer;
    Matrix ends, fixed_ends, no_answer;
} Reader;

// The windows, or their questions. `matches` has a row for each word.
typedef struct {
    const Word *words;
    Sequences sequences;
    Rows matches;
} Passages;

// Scores before their softmax. The first two have a column for the start and one for the end.
typedef struct {
    Rows words;
    Rows no_answer; // a row for each window
    Rows affinity;  // of each word to each word of its question
} Readings;

Reader *read_reader(Arrays *arrays, Fallback fallback);
// It needs two caches: one for the contexts' words, and one for the questions'.
void read_windows(Work *work, const Reader *reader, Cache *caches, Passages contexts, Passages questions,
                  Readings readings);
