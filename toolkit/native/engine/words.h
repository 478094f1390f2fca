// Text to words, exactly as the regular expressions of toolkit.text.words split it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { COARSE = 1, FINE = 2, CODE_POINTS = 0x110000 };

// What the splitter asks of a character. The binding gets these bits from the `regex` library, in this order, so
// both splitters know the same version of Unicode.
enum {
    SPACE = 1 << 0,
    LETTER_OR_DIGIT = 1 << 1, // of a script with spaces, as are the next two
    ALPHABETIC = 1 << 2,
    DIGIT = 1 << 3,
    ANY_LETTER = 1 << 4,
    MARK = 1 << 5,
    // The classes of Unicode's rules for grapheme clusters (UAX #29).
    CONTROL = 1 << 6,
    EXTEND = 1 << 7,
    JOINER = 1 << 8,
    SPACING_MARK = 1 << 9,
    PREPEND = 1 << 10,
    FLAG_HALF = 1 << 11,
    PICTOGRAPH = 1 << 12,
    HANGUL_L = 1 << 13,
    HANGUL_V = 1 << 14,
    HANGUL_T = 1 << 15,
    HANGUL_LV = 1 << 16,
    HANGUL_LVT = 1 << 17,
    CONJUNCT_CONSONANT = 1 << 18,
    CONJUNCT_LINKER = 1 << 19,
    CONJUNCT_EXTEND = 1 << 20,
    CONJUNCT_START = 1 << 21,
};

// A run of code points.
typedef struct {
    const uint32_t *chars;
    int length;
} Word;

typedef struct {
    const uint32_t *chars;
    int length;
    const uint32_t *classes; // by code point
} Text;

// Whether there is a character at `index`, and it is of one of the `classes`.
static inline bool is(Text text, int index, uint32_t classes) {
    return index >= 0 && index < text.length && text.classes[text.chars[index]] & classes;
}

// Writes up to `most` words, and returns how many.
int split_words(Text text, int splitter, Word *words, int most);
// The end of the grapheme cluster that begins at `start`.
int cluster_end(Text text, int start);
