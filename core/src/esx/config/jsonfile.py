"""Read a job file in JSON."""

import json
import re
from typing import Any

from esx.config.keys import KeyLines
from esx.errors import UsageError

_TOKEN = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)(\s*+:)?|[\[\]{}\n]')
# What people write where the parser stops.
_CAUSES = {
    r"//|/\*|#": "JSON has no comments. Remove this one, or use YAML",
    r"\s*\Z": "the file is empty, or ends too soon",
    r"```": "remove the lines of ```",
    r"['\u2018\u2019\u201c\u201d\u201e]": 'JSON needs plain double quotes: "',
    r"\xa0": "this is a no-break space. Replace it with a plain one",
    r"\\": "a backslash must be doubled",
}


def read_json(data: bytes, where: str) -> Any:
    """Parse JSON, or raise a UsageError that starts with `where` and does not quote the text."""
    try:
        text = data.decode(json.detect_encoding(data))
        values = json.loads(text)
    except UnicodeDecodeError:
        raise UsageError(f"{where} is neither UTF-8 nor UTF-16. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        place = f"{where}, line {error.lineno}, column {error.colno}"
        raise UsageError(f"{place}: {_cause(error)}.") from None
    except RecursionError:
        raise UsageError(f"{where} is nested too deeply.") from None
    _check_keys(text, KeyLines(where, unique=True))
    return values


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    # From Python 3.13, the parser stops at the comma and not after it.
    if re.match(r",\s*[\]}]", "," + after if before.endswith(",") else after):
        return "JSON allows no trailing comma, before a closing bracket. Remove it"
    if "escape" in error.msg:
        return "a backslash must be doubled"
    return next((cause for sign, cause in _CAUSES.items() if re.match(sign, after)), error.msg)


def _check_keys(text: str, keys: KeyLines) -> None:
    line = 1
    for token in _TOKEN.finditer(text):
        if token[2]:
            keys.key(json.loads(token[1]), line)
        elif token[0] in ("{", "["):
            keys.open(line, is_table=token[0] == "{")
        elif token[0] in ("}", "]"):
            keys.close()
        line += token[0].count("\n")
