"""Whether a column identifies people, so that results must not list its values."""

import re
from functools import lru_cache

MOST_GROUPS = 30  # a column with more values than this is not listed unless that is asked for
MOST_STREAMED_ROWS = 5_000_000  # a search for repeated people holds whole columns in memory
_FEW_GROUPS = 10
_PERSON = (
    r"(pat|patient|pt|u?subj|subject|participant|person|case|record|study|nhs|chart|rand|child|"
    r"respondent|individual)"
)
_NAMES_A_PERSON = re.compile(
    rf"(?i)(.*[\W_])?({_PERSON}[\W_]?(id|no|nr|num|number|code|name)|mrn|ssn|seqn|"
    r"(first|last|sur|full|family)[\W_]?name)|id|pid|eid|patient|subj|subject|participant|person"
)
_NAMES_AN_ID = re.compile(r"(?i:(.*[\W_])?(id|identifier)|id[\W_].*|name)|.*[a-z](ID|Id)")


@lru_cache(maxsize=1024)
def names_a_person(name: str) -> bool:
    return bool(_NAMES_A_PERSON.fullmatch(name))


def has_id_name(name: str) -> bool:
    return bool(_NAMES_A_PERSON.fullmatch(name) or _NAMES_AN_ID.fullmatch(name))


def is_named_identifier(name: str, distinct: int, rows: int) -> bool:
    """By its name, unless it holds a few groups, as `site_id` or a yes-or-no `patient` does."""
    if _NAMES_A_PERSON.fullmatch(name) and distinct > 2:
        return True
    return has_id_name(name) and distinct >= min(_FEW_GROUPS, max(3, rows / 2))


def is_text_identifier(name: str, distinct: int, rows: int) -> bool:
    """Also where each person has several rows, and so the values repeat."""
    many = distinct > MOST_GROUPS or distinct >= max(_FEW_GROUPS, rows / 4)
    return many or is_named_identifier(name, distinct, rows)
