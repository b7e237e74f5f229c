"""Taking a failed run on again, once its cause is mended."""

from dataclasses import replace

from wfkit._errors import InputError
from wfkit.engine.runtime._record import Checkpoint, RunRecord


def retry_point(record: RunRecord) -> Checkpoint:
    """Before the step that failed, or before the first one whose side effect was undone."""
    at, name = record.at, f'Run "{record.setup.id}"'
    if at.ending is None:
        raise InputError(f"{name} has not failed, so there is nothing to retry. Resume it.")
    if at.undo:
        raise InputError(f"{name} is still being rolled back. Resume it first.")
    index = max(
        index
        for index, point in enumerate(record.checkpoints)
        if point.todo and not point.undo and not any(effect.undoable for effect in point.effects)
    )
    point = record.checkpoints[index]
    for kind, _, _, data in record.events[point.events :]:
        about_undo = kind == "decision" and data["about"] == "doubt" and data["arguments"] is None
        if about_undo and data["decision"] == "fail":
            raise InputError(
                f"The undo of {data['tool']} was given up, so a retry would repeat it."
            )
    given_up = [effect for later in record.checkpoints[index + 1 :] for effect in later.undo]
    lasting = {e.call.slot: e for e in (*point.lasting, *given_up) if not e.undoable}
    for effect in point.effects:
        lasting.pop(effect.call.slot, None)
    return replace(point, steps=at.steps, used=at.used, lasting=tuple(lasting.values()))
