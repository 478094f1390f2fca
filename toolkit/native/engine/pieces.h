// A plain word's pieces, as the `tokenizers` library finds them.
#pragma once

#include "arrays.h"
#include "map.h"

enum { MOST_PLAIN_CHARS = 64, MOST_PIECES = MOST_PLAIN_CHARS + 1 };

typedef enum {
    BYTE_PAIRS,        // the model's own: one byte-level BPE over the word
    BYTE_PAIRS_BY_RUN, // GPT-2's and RoBERTa's: the same within runs of letters, digits and others
    WORD_PIECES,       // BERT's, cased
    LOWER_WORD_PIECES, // BERT's, uncased
    WHOLE_WORDS,       // GloVe's: the word, or else the word in lower case
} Scheme;

typedef struct {
    int32_t left, right, rank;
} Ranked;

typedef struct {
    Scheme scheme;
    Map map;       // a string's piece
    Ranked *ranks; // a hash table of the merges
    uint32_t rank_mask;
    const int32_t *bytes;  // each ASCII character's piece
    const int32_t *merges; // by rank: the left piece, the right one, and what they merge to
    int unknown;
} Vocabulary;

// Short, and of printable ASCII with no apostrophe inside. Such a word needs none of Unicode's tables.
bool is_plain(Word word);

static inline bool is_upper(uint32_t c) {
    return c >= 'A' && c <= 'Z';
}

static inline bool is_lower(uint32_t c) {
    return c >= 'a' && c <= 'z';
}

static inline bool is_digit(uint32_t c) {
    return c >= '0' && c <= '9';
}

static inline bool is_alphanumeric(uint32_t c) {
    return is_upper(c) || is_lower(c) || is_digit(c);
}

// The plain word in lower case, written to `chars`.
Word lowered(Word word, uint32_t chars[MOST_PLAIN_CHARS]);

// Its pieces are all below `size`.
Vocabulary read_vocabulary(Arrays *arrays, const char *name, int size);
// Returns how many pieces it wrote.
int find_pieces(const Vocabulary *vocabulary, Word word, int32_t pieces[MOST_PIECES]);
