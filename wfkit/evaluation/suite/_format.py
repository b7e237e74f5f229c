"""The suite format: a YAML file that names tickets, workflow, candidates and costs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from wfkit._errors import InputError, check_format
from wfkit._yaml_file import read_yaml
from wfkit.models._recording import is_bundled
from wfkit.models._registry import kind_of
from wfkit.tickets._datasets import named_dataset
from wfkit.tickets._options import ReadOptions

_OneOrMore = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
_Threshold = Annotated[float, Field(ge=0, lt=2)]  # Just over 1 means never; 60 is a slip.
_Share = Annotated[float, Field(gt=0, lt=1)]


OWN_MODEL = "MODULE:NAME"


def spec_kind(spec: str | None) -> str:
    """The first word of a built-in model's spec, or `OWN_MODEL` for an import path."""
    word, colon, _ = (spec or "").partition(":")
    return OWN_MODEL if colon and not kind_of(word).builder else word


def _shorthand(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class _Section(BaseModel):
    """A mapping in a suite, which refuses keys that it does not know."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class TicketSection(ReadOptions):
    """Which tickets are read, and how."""

    source: str
    only: _OneOrMore | None = None
    limit: Annotated[int, Field(gt=0)] | None = None


class RegressionSection(_Section):
    """A saved result, and the metrics that must not be significantly worse than in it."""

    against: str
    metrics: _OneOrMore = ["accuracy", "auto_rate", "auto_error"]


class GateSection(_Section):
    """What a candidate must meet for the suite to pass."""

    floors: dict[str, float] = {}
    ceilings: dict[str, float] = {}
    certified: bool = False
    no_regression: Annotated[RegressionSection, _shorthand("against")] | None = None
    policy: str | None = None
    """All but `no_regression` are judged under it, wherever the tables are shown."""


class Candidate(_Section):
    """A model spec, or a column of predictions. Other keys are options for `wk.model`."""

    model_config = ConfigDict(extra="allow")

    name: str | None = None
    model: str | None = None
    train: str | None = None
    predicted: str | None = None
    confidence: str | None = None
    gates: GateSection | None = None
    """These replace the suite's."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.model is None) == (self.predicted is None):
            raise ValueError("give either a model or a predicted column")
        trainable = self.model is not None and kind_of(self.model).trainable
        if self.train is not None and not trainable:
            raise ValueError("only baseline, embed:NAME, a language model or your own take train")
        return self


class CostSection(_Section):
    """The assumed costs of a review and of a wrong automatic answer."""

    human: Annotated[float, Field(ge=0)] = 1.0
    error: Any = 5.0
    """A number, a table by label, or the import path of a function."""

    @field_validator("error")
    @classmethod
    def _is_a_cost(cls, error: Any) -> Any:
        if isinstance(error, dict) or (isinstance(error, str) and ":" in error):
            return error
        return TypeAdapter(Annotated[float, Field(ge=0, allow_inf_nan=False)]).validate_python(
            error
        )


class RecommendSection(_Section):
    """How a threshold is chosen, as in `Sweep.recommend`."""

    error: str = "label"
    max_miss: dict[str, _Share] | None = None
    max_wrong_arrivals: dict[str, _Share] | None = None
    least_cost: bool = False
    max_human: _Share | None = None
    per_class: bool = False


class Suite(_Section):
    """The checked settings of a suite. docs/reference/command-line.md describes each."""

    format: Literal[1] = 1
    name: str | None = None
    tickets: Annotated[TicketSection, _shorthand("source")]
    of_cases: bool = False
    """Whether the tickets were given as `cases`: scripted, run at one setting, and scored."""
    workflow: str = "triage"
    arguments: dict[str, Any] = {}
    """For the function that builds the workflow, as are `instructions` and `reply`."""
    instructions: Annotated[str, Field(pattern=r"\S")] | None = None
    reply: bool | None = None
    params: dict[str, Any] = {}
    labels: dict[str, str | None] = {}
    routes: dict[str, str] | None = None
    out_of_scope: str | None = None
    fields: dict[str, Any] | _OneOrMore = {}
    """As `triage` takes them. Those without values get the values in their columns."""
    columns: _OneOrMore = []
    candidates: Annotated[list[Annotated[Candidate, _shorthand("model")]], Field(min_length=1)] = [
        Candidate(model="baseline")
    ]
    cheap: Annotated[Candidate, _shorthand("model")] | None = None
    scorers: dict[str, str] | _OneOrMore = {}
    judge: Annotated[Candidate, _shorthand("model")] | None = None
    reviewer: str | None = None
    costs: CostSection = CostSection()
    policy: str | None = None
    threshold: _Threshold | None = None
    thresholds: Annotated[list[_Threshold], Field(min_length=1)] | None = None
    max_error: _Share | None = None
    recommend: RecommendSection = RecommendSection()
    gates: GateSection = GateSection()
    delta: _Share = 0.05
    concurrency: Annotated[int, Field(gt=0)] | None = None
    budget: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _takes_cases(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if "cases" not in settings:
            return settings
        if "tickets" in settings:
            raise ValueError("give either tickets or cases")
        rest = {key: value for key, value in settings.items() if key != "cases"}
        return rest | {"tickets": settings["cases"], "of_cases": True}

    @field_validator("params")
    @classmethod
    def _leaves_the_threshold(cls, params: dict[str, Any]) -> dict[str, Any]:
        if "threshold" in params:
            raise ValueError("the threshold is swept, so set it beside params and not inside")
        return params

    def ungated(self) -> Self:
        candidates = [each.model_copy(update={"gates": None}) for each in self.candidates]
        return self.model_copy(update={"gates": GateSection(), "candidates": candidates})


def checked_suite(settings: Mapping[str, Any], where: str) -> Suite:
    try:
        return Suite.model_validate(settings)
    except ValidationError as error:
        faults = "; ".join(_fault(fault, "cases" in settings) for fault in error.errors()[:3])
        raise InputError(f"{where}: {faults}.") from None


def _fault(fault: Mapping[str, Any], of_cases: bool) -> str:
    keys = [str(key) for key in fault["loc"] if key != "[key]"]
    if of_cases and keys[:1] == ["tickets"]:
        keys[0] = "cases"
    problem = {
        "extra_forbidden": "no such setting",
        "string_type": "must be text, so put it in quotes",
        "string_pattern_mismatch": "is empty",
    }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return f"{'.'.join(keys)}: {problem}" if keys else problem


def read_suite(path: Path) -> Suite:
    """The suite in a file. Its paths are relative to that file."""
    settings = read_yaml(path, "a suite").document
    if not isinstance(settings, dict):
        raise InputError(f'{path.name} holds no settings. A suite needs at least "tickets: FILE".')
    if "nlu" in settings:  # Rasa's examples are tickets, in a file that is named like a suite.
        settings = {"tickets": path.name}
    if str(settings.get("format")).isdecimal():  # It may be in quotes.
        settings["format"] = int(settings["format"])
    check_format(path.name, settings.get("format", 1), 1)
    suite = checked_suite({"name": path.stem} | settings, path.name)

    def beside(source: str) -> str:
        return source if named_dataset(source) else str(path.parent / Path(source).expanduser())

    suite.tickets.source = beside(suite.tickets.source)
    for name, value in suite.arguments.items():
        if isinstance(value, str) and value.startswith(("./", "../")):
            suite.arguments[name] = str(path.parent / value)
    suite.policy = suite.policy and str(path.parent / Path(suite.policy).expanduser())
    for gates in (suite.gates, *(candidate.gates for candidate in suite.candidates)):
        if gates and gates.policy:
            gates.policy = str(path.parent / Path(gates.policy).expanduser())
        if gates and (saved := gates.no_regression):
            saved.against = str(path.parent / Path(saved.against).expanduser())
    for candidate in filter(None, [*suite.candidates, suite.cheap, suite.judge]):
        candidate.train = candidate.train and beside(candidate.train)
        if spec_kind(candidate.model) == OWN_MODEL and candidate.model_extra is not None:
            candidate.model_extra.setdefault("import_from", str(path.parent))
        kind, _, file = str(candidate.model).partition(":")
        if kind == "replay" and file and ((path.parent / file).exists() or not is_bundled(file)):
            candidate.model = f"replay:{path.parent / Path(file).expanduser()}"
    return suite
