"""The examples that Spark gives of its built-in functions."""

import re


def statements(descriptions: list[str]) -> list[str]:
    """Each query, once and on one line. Those after a `SET` still run with the default settings."""
    shown = "\n".join(text.partition("Examples:")[2] for text in descriptions)
    found = re.findall(r"^\s*> (.*?)(?:;[ \t]*$|(?=\n\s*> )|\Z)", shown, re.MULTILINE | re.DOTALL)
    lines = (re.sub(r"\n\s*", " ", sql) for sql in found)
    return list(dict.fromkeys(sql for sql in lines if sql.upper().startswith("SELECT ")))


def expression(statement: str) -> str:
    """What a query selects, as one value. Spark refuses this if the query reads a table."""
    return f"({statement[len('SELECT ') :].strip()})"
