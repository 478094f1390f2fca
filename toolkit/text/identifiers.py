"""E-mail addresses, phones, IBANs, cards, URLs and IP addresses in a text.

An expression finds what looks like one, and a library says whether it is one. Every repetition has a bound or can't
backtrack, so the time is linear in the text.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from ipaddress import ip_address

Found = Iterator[tuple[int, int]]

# Letters and digits of scripts with spaces. Chinese and Korean text may touch an address or a number.
_WORDY = r"0-9A-Za-z\u00c0-\u024f\u0370-\u052f"
_SPACE = r" \u00a0\u2009\u202f"
_DOMAIN = rf"(?:[{_WORDY}][{_WORDY}-]{{0,62}}+\.){{1,8}}"

_EMAIL = re.compile(rf"(?<![{_WORDY}_%+])[{_WORDY}_][{_WORDY}_.%+'=-]{{0,63}}+@{_DOMAIN}[{_WORDY}]{{2,24}}+")
# Without a scheme or a path, only these endings tell a site from a file's name or a missing space.
_SITE = rf"{_DOMAIN}(?:(?:com|org|net|edu|gov|info|io|dev|app|eu|uk|de|fr|nl|ch|se|ru|cn|jp|ca|au)|[a-z]{{2,12}}(?=/))"
_ADDRESS = r"[^\s<>\"“”«»\u3000-\u303f]"
_URL = re.compile(
    rf"(?<![{_WORDY}@.-])(?:(?i:https?://|s?ftp://|www\.){_ADDRESS}++"
    rf"|{_SITE}(?![{_WORDY}@-]|\.[{_WORDY}])(?::\d{{2,5}})?(?:[/?]{_ADDRESS}*+)?)"
)
_IP = re.compile(
    rf"(?<![{_WORDY}])(?:(?<!\d\.)(?:\d{{1,3}}\.){{3}}\d{{1,3}}|[0-9A-Fa-f]{{0,4}}(?::[0-9A-Fa-f]{{0,4}}){{2,7}}"
    rf"(?:(?:\.\d{{1,3}}){{3}})?)(?![{_WORDY}]|\.\d)"
)
_IBAN = re.compile(rf"(?<![{_WORDY}])[A-Za-z]{{2}}[{_SPACE}]?\d\d(?=((?:[{_SPACE}-]?[A-Za-z0-9]){{11,30}}))")
_CARD = re.compile(rf"(?<![{_WORDY}+])(?<!\d[.,-])[1-6](?=((?:[{_SPACE}-]?\d){{11,18}}))")
_PHONE = re.compile(
    rf"(?<![{_WORDY}+#$€£])(?<![\dA-Za-z][.,/-])\(?\+?\(?\d(?:[{_SPACE}()./-]{{0,3}}+\d){{6,40}}+"
    r"(?P<extension> ?(?i:x|ext\.? ?)\d{1,6})?"
)
_DIGITS = re.compile(r"\d+")
_DATE = re.compile(r"\d{1,2}([./-])\d{1,2}\1(?:19|20)\d\d(?!\d)|(?:19|20)\d\d([./-])\d\d?\2\d\d?(?!\d)")
_AMOUNT = re.compile(rf"[1-9]\d{{0,2}}(?:[{_SPACE}.]\d{{3}})*[{_SPACE}.]000|\d+\.\d+|\d{{4}} ?[/-] ?(?:1\d|20)\d\d")
# Countries whose people write a number with no 0 in front. All of North America goes by US.
_NO_TRUNK = ("US", "IN", "CN", "BR", "MX", "RU", "ES", "IT", "PL", "PT", "GR", "CZ", "NO", "DK")
_LONGEST_PHONE = 17
_CLOSERS = {")": "(", "]": "[", "}": "{"}


def emails(text: str) -> Found:
    return (match.span() for match in (_EMAIL.finditer(text) if "@" in text else ()))


def urls(text: str) -> Found:
    """Without the sentence's own punctuation, or a bracket that the address didn't open."""
    for match in _URL.finditer(text):
        address = match[0]
        unopened = {closer: address.count(closer) - address.count(opener) for closer, opener in _CLOSERS.items()}
        end = len(address)
        while address[end - 1] in ".,;:!?'*" or unopened.get(address[end - 1], 0) > 0:
            end -= 1
            unopened[address[end]] = unopened.get(address[end], 0) - 1
        yield match.start(), match.start() + end


def ip_addresses(text: str) -> Found:
    for match in _IP.finditer(text):
        address = match[0] if match[0].endswith("::") else match[0].rstrip(":")
        with suppress(ValueError):
            if ip_address(address) and _DIGITS.search(address):
                yield match.start(), match.start() + len(address)


def ibans(text: str) -> Found:
    from stdnum import iban

    return _longest_valid(text, _IBAN, lambda number: iban.is_valid(number, check_country=False))


def cards(text: str) -> Found:
    from stdnum import luhn

    def is_card(number: str) -> bool:
        groups = _DIGITS.findall(number)
        digits = "".join(str(int(digit)) for group in groups for digit in group)
        return len(digits) >= 12 and all(len(group) >= 4 for group in groups[:-1]) and luhn.is_valid(digits)

    return _longest_valid(text, _CARD, is_card)


def _longest_valid(text: str, opening: re.Pattern[str], is_valid: Callable[[str], bool]) -> Found:
    """What follows the number may look like more of it, as an expiry date does."""
    position = 0
    for match in opening.finditer(text):
        for end in range(match.end(1), match.start() + 11, -1) if match.start() >= position else ():
            following = text[end : end + 1]
            is_edge = text[end - 1].isalnum() and not (following.isascii() and following.isalnum())
            if is_edge and is_valid(text[match.start() : end]):
                position = end
                yield match.start(), end
                break


def phones(text: str) -> Found:
    """A run of digits may hold two numbers, or a number and a postcode, so it is also tried up to each space."""
    for match in _PHONE.finditer(text):
        start = match.start()
        last = match.start("extension") if match["extension"] else match.end()
        ends = [own.end() for own in _DIGITS.finditer(text, start, last) if text[own.end() : own.end() + 1].isspace()]
        while end := _phone_end(text, start, [last, *reversed(ends)]):
            is_unclosed = text[start] == "(" and text.count("(", start, end) > text.count(")", start, end)
            yield start + is_unclosed, match.end() if end == last else end
            start = last - len(text[end:last].lstrip(" /-"))


def _phone_end(text: str, start: int, ends: list[int]) -> int | None:
    return next((end for end in ends if end > start and _is_phone(text[start:end], end == ends[0])), None)


def _is_phone(written: str, is_whole: bool) -> bool:
    """Without a country code, it must be a valid number somewhere, or be laid out as only North American ones are.

    With no 0 in front either, the evidence is weak, so the number must not be a part of a longer one.
    """
    import phonenumbers

    digits = "".join(_DIGITS.findall(written))
    if not 7 <= len(digits) <= _LONGEST_PHONE or _DATE.match(written) or _AMOUNT.fullmatch(written):
        return False
    if written.lstrip("(").startswith(("+", "00")):
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(written.replace("(0)", ""), "DE")  # where 00 stands for the plus
            return phonenumbers.is_possible_number(number)
        return False
    if re.fullmatch(r"\(?(?:1[ .-]?)?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}", written):
        return True
    # A table of scores or prices has lone digits, or decimal points beside its spaces.
    groups = _DIGITS.findall(written)
    if sum(len(group) == 1 for group in groups[1:]) > digits.startswith("0") or ("." in written and " " in written):
        return False
    if digits.startswith("0"):
        return len(digits) > 8 and any(_is_valid_in(digits, region) for region in _trunk_regions())
    if not is_whole:
        return False
    is_grouped = not written.isdigit()
    regions = _NO_TRUNK if is_grouped else _NO_TRUNK[:3]
    return len(digits) >= (8 if is_grouped else 10) and any(_is_valid_in(digits, region) for region in regions)


def _is_valid_in(digits: str, region: str) -> bool:
    import phonenumbers

    with suppress(phonenumbers.NumberParseException):
        return phonenumbers.is_valid_number(phonenumbers.parse(digits, region))
    return False


@cache
def _trunk_regions() -> list[str]:
    """The countries where a number begins with 0, with the most permissive plans first."""
    import phonenumbers

    regions = (own for own in phonenumbers.SUPPORTED_REGIONS if phonenumbers.ndd_prefix_for_region(own, True) == "0")
    return ["DE", "GB", "FR", "IT", *sorted(regions)]


#: By the names of `--patterns`. A label is the name in capitals. Where two find the same span, the earlier is right.
BUILT_IN: dict[str, Callable[[str], Found]] = {
    "email": emails,
    "iban": ibans,
    "card": cards,
    "url": urls,
    "ip": ip_addresses,
    "phone": phones,
}
