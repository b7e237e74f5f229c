"""From an email and its attachments to an order record."""

from collections.abc import Callable, Iterable
from functools import partial

from wfkit import END, Context, InputError, Workflow
from wfkit.recipes._mail import checked_address
from wfkit.recipes._office import Office
from wfkit.recipes._orders import _agents, _guided
from wfkit.recipes._orders._email import require_pypdf
from wfkit.recipes._orders._sandbox import sandbox
from wfkit.recipes._orders._steps import receive, refer, reject
from wfkit.recipes._orders._system import OrderSystem
from wfkit.recipes._orders._tools import notify_purchasing

_NODES = ("receive", "parse", "reserve", "approve", "notify", "reject", "refer")


def orders(
    office: OrderSystem | None = None,
    *,
    limit: float = 1000,
    purchasing: str = "purchasing@localhost",
    before_approval: Iterable[Callable[[Context], object]] = (),
    prompts: str | None = None,
    threshold: float | None = None,
) -> Workflow:
    """Parse an email, reserve its stock and place the order, or leave the system as it was.

    The state has `email`, the path or the bytes of an .eml file, or else `text` and `sender`.

    office: an `Office` or your own system. Without one, an evaluation runs on the sample office.
    limit: a person must approve an order over this, at list prices. It is a parameter.
    purchasing: the address that is told of short stock.
    before_approval: more agents or node functions, which find the draft's id under "order".
    prompts: with "standard", three agents do the work. With "guided", the default for your own
        system, a model reads the email and code does the rest.
    threshold: the confidence that the model needs, in what code cannot check, for an email to go
        on with no person. It is a parameter: 0.6 with "guided", and with "standard" None, which
        asks the model for no confidence.
    """
    require_pypdf()
    checked_address(purchasing)
    if not isinstance(office, OrderSystem | None):
        raise InputError(f"orders takes an Office or another OrderSystem, not {office!r:.60}.")
    if not (isinstance(limit, int | float) and limit >= 0):
        raise InputError(f"limit is a sum of 0 or more, not {limit!r:.40}.")
    if not (threshold is None or (isinstance(threshold, int | float) and 0 <= threshold <= 1)):
        raise InputError(f"threshold is a confidence from 0 to 1, not {threshold!r:.40}.")
    if prompts not in (None, "standard", "guided"):
        raise InputError(f'prompts is "standard" or "guided", not {prompts!r:.60}.')
    guided = prompts == "guided" if prompts else not isinstance(office, Office | None)
    steps = _guided if guided else _agents
    params = {"limit": limit, "threshold": 0.6 if guided and threshold is None else threshold}

    def notify(ctx: Context) -> None:
        ctx.call(notify_purchasing, to=purchasing, record=ctx.state["record"])

    world = Office() if office is None else office
    flow = Workflow("orders", params, world=world, sandbox=partial(sandbox, office))
    flow.node(["parse", "refer"])(receive)
    flow.node(["reserve", "refer"])(steps.parse)
    extras = list(before_approval)
    for name in {step.__name__ for step in extras} & {*_NODES}:
        raise InputError(f'orders has a node "{name}" already. Name the new step otherwise.')
    flow.chain(steps.reserve, *extras, to="approve")
    # Mail cannot be taken back, so it comes after all else that could fail.
    flow.node(["notify", "reject", END])(steps.approve)
    for last in (notify, reject, refer):
        flow.node()(last)
    return flow
