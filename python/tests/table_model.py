"""The readers' rules in plain, slow Python: a second opinion that shares no code with the core."""

import re
from dataclasses import dataclass

BOOLS = dict.fromkeys(("T", "TRUE", "true", "True"), True)
BOOLS |= dict.fromkeys(("F", "FALSE", "false", "False"), False)
SPACE = " \t\n\r\v\f"
LINE_END = re.compile(r"\r\n|\r|\n")
ESCAPE = re.compile(r"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)", re.DOTALL)
LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


class Refused(Exception):
    """The text is wrong at line `args[0]`, or None if no line is at fault."""


@dataclass
class Field:
    text: str = ""
    quoted: bool = False

    @property
    def is_empty(self):
        return not self.text and not self.quoted


@dataclass
class Options:
    header: bool
    sep: str
    quote: str
    dec: str
    comment_char: str
    na_strings: list
    skip: int
    nrows: int
    fill: bool
    flush: bool
    strip_white: bool
    blank_lines_skip: bool
    allow_escapes: bool
    thousands: str = ""


class Cursor:
    def __init__(self, text, options):
        self.text, self.at, self.options = text, 0, options
        self.blanks = " \t".replace(options.sep or "none", "")

    @property
    def line(self):
        return 1 + len(LINE_END.findall(self.text, 0, self.at))

    def sees(self, characters):
        return self.at < len(self.text) and self.text[self.at] in characters

    def take(self):
        self.at += 1
        return self.text[self.at - 1]

    def take_blanks(self):
        start = self.at
        while self.sees(self.blanks):
            self.at += 1
        return self.text[start : self.at]

    def finish_line(self):
        end = LINE_END.search(self.text, self.at)
        self.at = end.end() if end else len(self.text)
        return end is not None

    def at_record_end(self):
        return self.at == len(self.text) or self.sees("\r\n" + self.options.comment_char)

    def at_field_end(self):
        return self.at_record_end() or self.sees(self.options.sep or self.blanks)

    def character(self):
        escape = self.options.allow_escapes and ESCAPE.match(self.text, self.at)
        if not escape:
            return self.take()
        self.at, code = escape.end(), escape[1]
        if code[0] in "01234567":
            return chr(int(code, 8))
        return chr(int(code[1:], 16)) if len(code) > 1 else LETTERS.get(code, code)

    def quoted(self):
        line, quote, text, options = self.line, self.take(), "", self.options
        while self.at < len(self.text):
            pair = self.text[self.at : self.at + 2]
            if options.sep and pair == 2 * quote:
                text, self.at = text + quote, self.at + 2
            elif not options.sep and not options.allow_escapes and pair[0] == "\\":
                text, self.at = text + (quote if pair[1:] == quote else pair), self.at + len(pair)
            elif pair[0] == quote:
                self.at += 1
                after = self.take_blanks() if options.sep else ""
                if self.at_field_end():
                    return text, after
                break
            else:
                text += self.character()
        raise Refused(line)

    def field(self, strip):
        before = self.take_blanks()
        if self.sees(self.options.quote):
            text, after = self.quoted()
            return Field(text if strip else before + text + after, quoted=True)
        text = after = ""
        while not self.at_field_end():
            text += after + self.character()
            after = self.take_blanks() if self.options.sep else ""
        return Field(text if strip else before + text + after)

    def fields(self, strip, most):
        fields = []
        while len(fields) != most:
            if not self.options.sep:
                self.take_blanks()
                if self.at_record_end():
                    break
            fields.append(self.field(strip))
            if self.options.sep:
                if self.at_record_end():
                    break
                self.at += 1
        return fields

    def record(self, is_header=False, most=None):
        """The next record's line, fields, and whether it is blank; None at the end."""
        while self.at < len(self.text):
            line, start = self.line, self.at
            fields = self.fields(self.options.strip_white, most)
            is_blank = not fields or (
                len(fields) == 1
                and fields[0].is_empty
                and not (self.options.sep and self.options.sep in self.text[start : self.at])
            )
            if is_header:
                self.at = start
                fields = self.fields(True, most)
            ended = self.finish_line()
            if not is_blank or (ended and not self.options.blank_lines_skip):
                return line, fields or [Field()], is_blank
        return None


def layout(cursor, options):
    """The names of the columns, and whether the first holds row names."""
    length = 5 if options.nrows <= 0 else min(5, options.header + options.nrows)
    head = []
    while len(head) < length and (record := cursor.record(options.header and not head)):
        head.append(record)
    if all(is_blank for _, _, is_blank in head):
        raise Refused(None)
    width = max(len(fields) for _, fields, _ in head)
    if not options.header:
        return [f"V{i + 1}" for i in range(width)], False
    names = [field.text for field in head[0][1]]
    if width == len(names):
        return names, False
    data = [fields for _, fields, is_blank in head[1:] if not is_blank]
    if all(len(f) == len(names) + 1 for f in data) and not all(f[-1].is_empty for f in data):
        return ["row.names", *names], True
    raise Refused(next(line for line, fields, _ in head if len(fields) > len(names)))


def read(text, options):
    """The names, the names of the types, and the columns."""
    cursor = Cursor(text, options)
    for _ in range(options.skip):
        cursor.finish_line()
    start = cursor.at
    names, has_row_names = layout(cursor, options)
    cursor.at, width, rows = start, len(names), []
    if options.header:
        cursor.record()
    most = width if options.flush else None
    while len(rows) != options.nrows and (record := cursor.record(most=most)):
        line, fields, _ = record
        if len(fields) == width + 1 and not fields[-1].text:
            fields.pop()
        if len(fields) > width or (len(fields) < width and not options.fill):
            raise Refused(line)
        rows.append([field.text for field in fields] + [""] * (width - len(fields)))
    texts = [[None if r[i] in options.na_strings else r[i] for r in rows] for i in range(width)]
    columns = [typed(column, options.dec) for column in texts]
    if has_row_names:
        columns[0] = "string", texts[0]
    return names, [kind for kind, _ in columns], [values for _, values in columns]


def typed(texts, dec):
    def each(convert):
        return [convert(t) if t and t.strip(SPACE) else None for t in texts]

    values = [t for t in texts if t and t.strip(SPACE)]
    if not values:
        return "null", [None] * len(texts)
    if all(value in BOOLS for value in values) and set(values) not in ({"T"}, {"F"}):
        return "bool", each(BOOLS.get)
    bare = [value.strip(SPACE).lower() for value in values]
    if any(re.match(r"[+-]?0([0-9]|x[0-9a-f]+$)", value) for value in bare):
        return "string", texts
    integers = [int(value) for value in bare if re.fullmatch(r"[+-]?[0-9]+", value)]
    if len(integers) == len(bare):
        fit = all(-(2**63) <= n < 2**63 for n in integers)
        return ("int64", each(int)) if fit else ("string", texts)
    mark = re.escape(dec)
    decimal = rf"([0-9]+{mark}?[0-9]*|{mark}[0-9]+)(e[+-]?[0-9]+)?"
    hexadecimal = rf"0x([0-9a-f]+{mark}?[0-9a-f]*|{mark}[0-9a-f]+)(p[+-]?[0-9]+)?"
    if not all(re.fullmatch(rf"[+-]?({decimal}|{hexadecimal}|inf|infinity|nan)", v) for v in bare):
        return "string", texts
    if any(float(n) != n for n in integers):
        return "string", texts
    return "double", each(
        lambda t: (float.fromhex if "x" in t.lower() else float)(t.replace(dec, "."))
    )
