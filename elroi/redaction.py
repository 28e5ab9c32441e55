"""Keeps API keys out of everything that is stored or shown."""

MASK = "[redacted]"

# Local servers take placeholder keys such as "ollama" or "anything". Masking those would damage ordinary
# words, so only an error message, where a provider may repeat the key, is searched for short ones.
_SHORTEST_IN_ERRORS = 8
_SHORTEST_IN_TEXT = 20

_keys: tuple[str, ...] = ()


def remember_key(key: str) -> None:
    """Mask this key from now on, in this process."""
    global _keys
    if len(key) >= _SHORTEST_IN_ERRORS and key not in _keys:
        _keys = tuple(sorted((*_keys, key), key=len, reverse=True))


def redact_error(message: str) -> str:
    return _redact(message, _SHORTEST_IN_ERRORS)


def redact_text(text: str) -> str:
    return _redact(text, _SHORTEST_IN_TEXT)


def _redact(text: str, shortest: int) -> str:
    for key in _keys:
        if len(key) >= shortest:
            text = text.replace(key, MASK)
    return text
