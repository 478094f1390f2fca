#include "word_features.h"

enum { SHAPE_ROWS = 512, COUNT_ROWS = 16, MOST_COUNTED = 6, MOST_SHAPE_DIGITS = 6 };

Crc new_crc(void) {
    Crc crc;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = (remainder >> 1) ^ (remainder & 1 ? 0xEDB88320 : 0);
        crc.remainders[byte] = remainder;
    }
    return crc;
}

static uint32_t checksum(const Crc *crc, Word word, uint32_t seed) {
    uint32_t sum = ~seed;
    for (int i = 0; i < word.length; i++)
        sum = (sum >> 8) ^ crc->remainders[(sum ^ word.chars[i]) & 0xFF];
    return ~sum;
}

static uint32_t shape_of_char(uint32_t c) {
    if (is_upper(c))
        return 'X';
    if (is_lower(c))
        return 'x';
    return is_digit(c) ? 'd' : c;
}

// `McKay` is `XxXxx` and `1996` is `dddd`. Runs are cut to two, but in a word of digits alone to six.
static Word shape(Word word, uint32_t chars[MOST_PLAIN_CHARS]) {
    int longest_run = MOST_SHAPE_DIGITS;
    for (int i = 0; i < word.length; i++)
        if (!is_digit(word.chars[i]))
            longest_run = 2;
    int length = 0;
    int run = 0;
    for (int i = 0; i < word.length; i++) {
        uint32_t c = shape_of_char(word.chars[i]);
        run = length && chars[length - 1] == c ? run + 1 : 1;
        if (run <= longest_run)
            chars[length++] = c;
    }
    return (Word){chars, length};
}

static Word prefix(Word word, int length) {
    return (Word){word.chars, at_most(length, word.length)};
}

static Word suffix(Word word, int length) {
    length = at_most(length, word.length);
    return (Word){word.chars + word.length - length, length};
}

static int32_t affix_row(const Crc *crc, Word affix, uint32_t seed) {
    return SHAPE_ROWS + (int32_t)(checksum(crc, affix, seed) % (FEATURE_ROWS - SHAPE_ROWS));
}

void find_features(const Crc *crc, Word word, int pieces, int32_t features[FEATURES]) {
    uint32_t chars[MOST_PLAIN_CHARS];
    features[0] = COUNT_ROWS + (int32_t)(checksum(crc, shape(word, chars), 0) % (SHAPE_ROWS - COUNT_ROWS));
    features[1] = 1 + at_most(pieces, MOST_COUNTED);
    Word lower = lowered(word, chars);
    features[2] = affix_row(crc, prefix(lower, 2), 1);
    features[3] = affix_row(crc, prefix(lower, 4), 2);
    features[4] = affix_row(crc, suffix(lower, 2), 3);
    features[5] = affix_row(crc, suffix(lower, 3), 4);
}
