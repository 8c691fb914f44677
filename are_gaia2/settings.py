"""Every argument of the environment, with its default."""

from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

Capability = Literal[
    "execution", "search", "adaptability", "ambiguity", "time", "agent2agent", "mini", "demo"
]
CAPABILITIES: tuple[str, ...] = get_args(Capability)
OWN_SPLITS = ("execution_adr1/train", "execution_adr1/heldout")
# These say what to read. The others say how to play it.
SOURCE_FIELDS = ("source", "capability", "split")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    source: str = Field(
        default="gaia2",
        min_length=1,
        description="gaia2 (Hugging Face), bundled (ARE's demos), a path, or a data set's name.",
    )
    capability: Capability = Field(default="execution", description="The data set's configuration.")
    split: str = Field(default="validation", min_length=1, description="The data set's split.")

    judge_mode: Literal["scripted", "llm"] = Field(
        default="scripted",
        description="scripted needs no model, and reads only answers; llm compares all free text.",
    )
    strict_text: bool = Field(
        default=False,
        description="The scripted judge also checks the key words of emails and the like.",
    )
    reward_mode: Literal["binary", "dense"] = Field(
        default="binary", description="dense gives a failure up to 0.8 for calling the right tools."
    )

    decode_rate_tps: float = Field(
        default=50.0, gt=0, description="Completion tokens a simulated second."
    )
    prefill_rate_tps: float = Field(
        default=5000.0, gt=0, description="Prompt tokens a simulated second."
    )
    tool_call_seconds: float = Field(
        default=2.0, ge=0, description="Simulated seconds a tool call."
    )
    time_scale: float = Field(
        default=1.0, gt=0, description="Multiplies a turn's cost. Above 1, deadlines are tighter."
    )
    require_usage: bool = Field(
        default=False,
        description="Refuse a turn that reports no tokens, instead of estimating them.",
    )

    max_scenario_duration: int | None = Field(
        default=None,
        gt=0,
        le=86_400,
        description="Simulated seconds, in place of the scenario's own.",
    )
    max_turns: int = Field(default=20, gt=0, description="The most model turns in an episode.")
    a2a_app_prop: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The share of apps behind app agents. Default: 1 for agent2agent, else 0.",
    )

    num_examples: int = Field(
        default=-1, ge=-1, description="The most scenarios to serve; -1 for all."
    )
    scenario_split: str | None = Field(
        default=None,
        description="execution_adr1/train, execution_adr1/heldout, or one of split_lists.",
    )
    split_lists: dict[str, list[str]] = Field(
        default_factory=dict,
        description='Scenario ids by split name, such as {"execution_v1/train": [...]}.',
    )

    def app_agent_share(self, capability: str) -> float:
        """The share of apps behind app agents, in a scenario of this capability."""
        if self.a2a_app_prop is None:
            return float(capability == "agent2agent")
        return self.a2a_app_prop

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.num_examples == 0:
            raise ValueError("num_examples must be -1 (all) or at least 1.")
        if self.strict_text and self.judge_mode == "llm":
            raise ValueError("strict_text is for the scripted judge: the llm judge reads the text.")
        if taken := sorted(set(OWN_SPLITS) & set(self.split_lists)):
            raise ValueError(f"{taken[0]} is built in: give your list another name.")
        name = self.scenario_split
        if name is not None and name not in OWN_SPLITS and not self.split_lists.get(name):
            raise ValueError(
                f"There is no list of scenario ids for {name!r}. Give one in split_lists (the "
                f"execution_v1 lists are not shipped), or use {' or '.join(OWN_SPLITS)}."
            )
        return self
