"""The syntax of RDRPOSTagger's .DICT and .RDR files, with any keys. Statistics are in `cc` comments."""

import re
from collections.abc import Mapping, Sequence

from romani_assets.errors import InputError, Problem, StudyError
from romani_assets.tibetan.rdr.tree import MAX_OFFSET, Condition, Rule, Slot, Template, walk_rules

ROOT = 'True : object.conclusion = "NN"'
MAX_DEPTH = 100
# Besides words, the keys of a dictionary are these three defaults, and suffixes written `.*xyz`.
DEFAULT, CAPITAL, NUMBER = DEFAULT_KEYS = "TAG4UNKN-WORD", "TAG4UNKN-CAPITAL", "TAG4UNKN-NUM"
SUFFIX = ".*"

_TEST = r'object\.(\w+) == "([^"]*)"'
_RULE = re.compile(rf'(\t+)((?:{_TEST} and )*{_TEST}) : object\.conclusion = "(?P<label>[^"]+)"')
_STATISTICS = re.compile(r"cc support=([0-9]{1,12}) broken=([0-9]{1,12}) example=(.*)")
_NEIGHBOR_KEY = re.compile(rf"(prev|next)([A-Z])(\w*)([1-{MAX_OFFSET}])")


def format_key(slot: Slot) -> str:
    """Return the key of `slot`, such as `word`, `prevWord1` or `nextTag2`."""
    column, offset = slot
    if offset == 0:
        return column
    return f"{'prev' if offset < 0 else 'next'}{column[0].upper()}{column[1:]}{abs(offset)}"


def parse_key(key: str) -> Slot:
    """Return the slot that `key` names."""
    if match := _NEIGHBOR_KEY.fullmatch(key):
        side, initial, rest, distance = match.groups()
        return Slot(initial.lower() + rest, int(distance) * (-1 if side == "prev" else 1))
    return Slot(key, 0)


def parse_templates(text: str) -> list[Template]:
    """Parse templates separated by commas, each of which is keys separated by whitespace."""
    return [tuple(map(parse_key, keys.split())) for keys in text.split(",")]


def format_condition(condition: Condition, prefix: str = "") -> str:
    """Return `condition` as tests joined by `and`, with `prefix` before each key."""
    return " and ".join(f'{prefix}{format_key(slot)} == "{value}"' for slot, value in condition)


def format_rules(rules: Sequence[Rule], comment: str = "") -> str:
    """Return the text of a .RDR file, with `comment` on its second line."""
    lines = [ROOT, f"cc {comment}"] if comment else [ROOT]
    for *ancestors, rule in walk_rules(rules):
        for value in (rule.label, *(value for _, value in rule.condition)):
            if re.search('["\r\n]', value):
                raise StudyError(f"Cannot write {value!r}: .RDR has no escape for quotes or line breaks.")
        indent, condition = "\t" * (len(ancestors) + 1), format_condition(rule.condition, "object.")
        example = " ".join(rule.example.split())
        lines.append(f'{indent}{condition} : object.conclusion = "{rule.label}"')
        lines.append(f"cc support={rule.support} broken={rule.broken} example={example}")
    return "\n".join(lines) + "\n"


def parse_rules(text: str, file: str) -> list[Rule]:
    """Parse the .RDR file `file`. Raise InputError with the row of each malformed rule."""
    root = Rule((), "")
    path, problems = [root], []
    for row, line in enumerate(map(str.rstrip, re.split("\r\n|\r|\n", text)), 1):
        if match := _STATISTICS.fullmatch(line):
            path[-1].support, path[-1].broken, path[-1].example = int(match[1]), int(match[2]), match[3]
        elif not line or line.lstrip().startswith("cc") or line.startswith("True :"):
            continue
        elif not (match := _RULE.fullmatch(line)):
            message = 'is not a rule. Write tabs, then `object.KEY == "value" : object.conclusion = "TAG"`.'
            problems.append(Problem(file, row, message))
        elif (depth := len(match[1])) > min(len(path), MAX_DEPTH):
            message = f"is indented too far. An exception is one tab deeper than its rule, up to {MAX_DEPTH}."
            problems.append(Problem(file, row, message))
        else:
            condition = tuple((parse_key(key), value) for key, value in re.findall(_TEST, match[2]))
            path[depth:] = [Rule(condition, match["label"], row=row)]
            path[-2].exceptions.append(path[-1])
    if problems:
        raise InputError(problems)
    return root.exceptions


def format_dictionary(dictionary: Mapping[str, str]) -> str:
    """Return the text of a .DICT file."""
    return "".join(f"{key} {tag}\n" for key, tag in dictionary.items())


def parse_dictionary(text: str, file: str) -> dict[str, str]:
    """Parse the .DICT file `file`. Raise InputError for malformed rows or a missing default."""
    rows = [(row, line.split()) for row, line in enumerate(text.splitlines(), 1) if line.strip()]
    message = "should be a word, a space and a tag."
    problems = [Problem(file, row, message) for row, cells in rows if len(cells) != 2]
    dictionary = {cells[0]: cells[-1] for _, cells in rows}
    if DEFAULT not in dictionary:
        problems.append(Problem(file, None, f"has no default. Add a line such as `{DEFAULT} P`."))
    if problems:
        raise InputError(problems)
    return dictionary
