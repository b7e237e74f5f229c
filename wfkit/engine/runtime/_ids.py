"""Random ids for runs. They are drawn ahead, since one system call takes as long as a step."""

import os

_drawn: list[str] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drawn.clear)


def run_id_for(given: object) -> str:
    if given is not None and given != "":
        return str(given)
    while True:
        try:
            return _drawn.pop()
        except IndexError:
            _drawn.extend(os.urandom(8 * 64).hex(" ", 8).split())
