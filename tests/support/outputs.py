"""Prefixes that give a command an output that is of no use, on both of its streams."""

_FULL_PIPE = (
    'pipe=$(mktemp -u) && mkfifo "$pipe" && exec 1<>"$pipe" 2>&1 && rm "$pipe" && head -c 65536 /dev/zero'
)
_SET_UPS = {"closed": "exec >&- 2>&-", "full disk": "exec >/dev/full 2>&1", "unread": _FULL_PIPE}

BROKEN_OUTPUTS = {name: ["sh", "-c", f'{set_up} && exec "$@"', "-"] for name, set_up in _SET_UPS.items()}
