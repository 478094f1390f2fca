// From words to the backbone's states, with a cache of word types, in batches of similar length.
#pragma once

#include "cache.h"
#include "lexicon.h"

typedef struct {
    Backbone backbone;
    Lexicon lexicon;
    float spelling;        // how much pieces and affixes count
    Rows term_projections; // what a word's match in a term list adds, by its tag there. Without a list it has no rows
} SentenceEncoder;

// Texts as words. `terms` has each word's tag in the term list, or is NULL.
typedef struct {
    const Word *words;
    const int32_t *terms;
    Sequences sequences;
} Sentences;

// Some of the sentences, in an order of their own.
typedef struct {
    const int *indices; // of each among all the sentences
    const int32_t *terms;
    Sequences sequences;
    Encoded encoded;
} EncodedBatch;

// What it allocates in the work's arena is released after it.
typedef void UseBatch(Work *work, const void *context, EncodedBatch batch);

SentenceEncoder read_sentence_encoder(Work *work, Arrays *arrays, Fallback fallback, float spelling);
// Each sentence is in one batch. It takes two caches.
void encode_sentences(Work *work, const SentenceEncoder *encoder, Cache *caches, Sentences sentences, UseBatch *use,
                      const void *context);
