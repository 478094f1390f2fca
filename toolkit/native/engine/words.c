#include "words.h"

// Each `…_end` gives the end of such a word from `start` on, or `start` if there is none.

enum { MOST_LETTERS = 64, MOST_DIGITS = 20, MOST_GROUPS = 6 };
enum { LONG_S = 0x17F, VAV = 0x5D5, ALEF = 0x627, BEH = 0x628, FEH = 0x641, KAF = 0x643, LAM = 0x644, WAW = 0x648 };
enum { CURLY_APOSTROPHE = 0x2019 };

static uint32_t char_at(Text text, int index) {
    return index < text.length ? text.chars[index] : 0;
}

static int digits_end(Text text, int start) {
    int end = start;
    while (end - start < MOST_DIGITS && char_at(text, end) >= '0' && char_at(text, end) <= '9')
        end++;
    return end;
}

// Groups of digits, as in 1,250.50 or 12:30.
static int number_end(Text text, int start) {
    int end = digits_end(text, start);
    int groups = 0;
    int last_separator = start;
    while (end > start && groups < MOST_GROUPS) {
        uint32_t separator = char_at(text, end);
        if ((separator != '.' && separator != ',' && separator != ':') || digits_end(text, end + 1) == end + 1)
            break;
        last_separator = end;
        end = digits_end(text, end + 1);
        groups++;
    }
    if (groups && is(text, end, MARK)) { // a digit with a mark is left to the next word
        end--;
        if (end - 1 == last_separator) {
            end--;
            groups--;
        }
    }
    return groups ? end : start;
}

// Characters of one class, each with its marks.
static int run_end(Text text, int start, uint32_t class) {
    int end = start;
    for (int letters = 0; letters < MOST_LETTERS && is(text, end, class); letters++) {
        end++;
        while (is(text, end, MARK))
            end++;
    }
    return end;
}

static bool three_letters_at(Text text, int index) {
    return is(text, index, ANY_LETTER) && is(text, index + 1, ANY_LETTER) && is(text, index + 2, ANY_LETTER);
}

// "And" in Arabic and Hebrew, or a preposition before Arabic's article.
static bool is_proclitic(Text text, int index) {
    uint32_t letter = text.chars[index];
    if (letter == WAW || letter == VAV)
        return three_letters_at(text, index + 1);
    bool is_preposition = letter == BEH || letter == FEH || letter == KAF;
    return is_preposition && char_at(text, index + 1) == ALEF && char_at(text, index + 2) == LAM &&
           three_letters_at(text, index + 3);
}

static int letters_end(Text text, int start, int splitter) {
    if (splitter == COARSE)
        return run_end(text, start, LETTER_OR_DIGIT);
    if (is_proclitic(text, start))
        return start + 1;
    return run_end(text, start, is(text, start, ALPHABETIC) ? ALPHABETIC : DIGIT);
}

static uint32_t folded(uint32_t letter) {
    if (letter == LONG_S)
        return 's';
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

// 's, 't, 'd, 'm, 're, 've or 'll
static int ending_end(Text text, int start) {
    if (text.chars[start] != '\'' && text.chars[start] != CURLY_APOSTROPHE)
        return start;
    uint32_t first = folded(char_at(text, start + 1));
    uint32_t second = folded(char_at(text, start + 2));
    int end = start;
    if (first == 's' || first == 't' || first == 'd' || first == 'm')
        end = start + 2;
    else if (((first == 'r' || first == 'v') && second == 'e') || (first == 'l' && second == 'l'))
        end = start + 3;
    return is(text, end, LETTER_OR_DIGIT | MARK) ? start : end;
}

static int word_end(Text text, int start, int splitter) {
    int end = number_end(text, start);
    if (end == start)
        end = letters_end(text, start, splitter);
    if (end == start)
        end = ending_end(text, start);
    return end == start ? cluster_end(text, start) : end;
}

int split_words(Text text, int splitter, Word *words, int most) {
    int count = 0;
    int start = 0;
    while (start < text.length && count < most) {
        if (is(text, start, SPACE)) {
            start++;
            continue;
        }
        int end = word_end(text, start, splitter);
        words[count++] = (Word){text.chars + start, end - start};
        start = end;
    }
    return count;
}
