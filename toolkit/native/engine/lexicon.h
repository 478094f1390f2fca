// From words to the embedding's input, as in toolkit.text.lexicon.
#pragma once

#include "backbone.h"
#include "word_features.h"

enum { MOST_SOURCES = 16 };

// A table of pretrained vectors, with the vocabulary that finds a word's rows in it.
typedef struct {
    Vocabulary vocabulary;
    Table table;
} Source;

// Looks up the words that the engine can't: those that aren't plain, or all where it doesn't know a tokenizer.
// It fills a position for each word, and returns false if it failed.
typedef struct {
    bool (*look_up)(void *owner, const Word *words, Positions positions);
    void *owner;
} Fallback;

typedef struct {
    bool knows_tokenizers;
    Vocabulary vocabulary;
    Source sources[MOST_SOURCES];
    int source_count, vector_width;
    Crc crc;
    Fallback fallback;
} Lexicon;

Lexicon read_lexicon(Arrays *arrays, const Embedding *embedding, Fallback fallback);
Positions look_up(Work *work, const Lexicon *lexicon, const Word *words, int count);
