"""A journal table as LaTeX, to be put in a document with \\input."""

import re
import unicodedata

from farr.display.page import one_line
from farr.publish.tables.model import JournalTable

# Braces stop a bracket or star that starts a row from being read as an option of the last \\.
_TEXT = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≠": r"$\neq$",
    "≈": r"$\approx$",
    "\N{MINUS SIGN}": "$-$",
    **{chr(0x2080 + digit): rf"\textsubscript{{{digit}}}" for digit in range(10)},
    **{chr(0x2070 + digit): rf"\textsuperscript{{{digit}}}" for digit in (0, *range(4, 10))},
}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (?!OMICRON)(\w+)")
_CAPITALS = ("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega")
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")
_SIZES = {84: "small", 98: "footnotesize", 10**9: "scriptsize"}  # by the letters across


def latex(table: JournalTable) -> str:
    widths = [width + 3 for width in table.widths()]
    size = next(name for most, name in _SIZES.items() if sum(widths) <= most)
    shares = [width / sum(widths) for width in widths]
    columns = "".join(
        ">{" + (r"\centering" if i else r"\raggedright") + r"\arraybackslash}" + _box(share)
        for i, share in enumerate(shares)
    )
    head = [r"\toprule"]
    if table.spanners:
        spans = [
            rf"\multicolumn{{{s.width}}}{{>{{\centering\arraybackslash}}"
            f"{_box(sum(shares[s.start : s.start + s.width]))}}}{{{_escaped(s.text)}}}"
            for s in table.spans()
        ]
        rules = (rf"\cmidrule(lr){{{s.start + 1}-{s.start + s.width}}}" for s in table.spanners)
        head += [" & ".join(spans) + r" \\", " ".join(rules)]
    head += [" & ".join(map(_escaped, table.headings)) + r" \\", r"\midrule"]
    lines = [
        r"% Needs \usepackage{array,booktabs,longtable}",
        rf"\begingroup\{size}\setlength{{\tabcolsep}}{{3pt}}",
        rf"\begin{{longtable}}{{{columns}}}",
        *[rf"\caption{{{_escaped(table.title)}}} \\"] * bool(table.title),
        *head,
        r"\endfirsthead",
        *head,
        r"\endhead",
    ]
    for row in table.body:
        name, *cells = map(_escaped, row.cells)
        name = r"\quad " * row.indent + (rf"\textbf{{{name}}}" if row.heading else name)
        lines.append(" & ".join([name, *cells]) + r" \\" + "*" * row.heading)
    lines.append(r"\bottomrule\addlinespace[2pt]")
    across = rf"\multicolumn{{{len(widths)}}}{{{_box(1)}}}"
    lines += [rf"{across}{{\scriptsize {_escaped(note)}}} \\" for note in table.footnotes]
    return "\n".join([*lines, r"\end{longtable}", r"\endgroup", ""])


def _box(share: float) -> str:
    return rf"p{{\dimexpr {int(share * 1000) / 1000}\linewidth-2\tabcolsep\relax}}"


def _escaped(text: str) -> str:
    text = _MINUS.sub("\N{MINUS SIGN}", unicodedata.normalize("NFC", one_line(text)))
    return re.sub("-(?=-)", "-{}", "".join(map(_letter, text)))


def _letter(letter: str) -> str:
    if not letter.isascii() and (greek := _GREEK.fullmatch(unicodedata.name(letter, ""))):
        name = greek[2].lower().replace("lamda", "lambda")
        if greek[1] == "SMALL" or (name := name.title()) in _CAPITALS:
            return f"$\\{name}$"
    return _TEXT.get(letter, letter)
