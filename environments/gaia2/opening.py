"""Starting an episode: the settings that it is bound to, and the model that it may need."""

from dataclasses import dataclass

from django.conf import settings as site

from adr_site.errors import InputError
from adr_site.text import shorten
from are_gaia2.install import require_installed
from are_gaia2.settings import Settings
from environments.base import Json, Opening
from environments.gaia2.engine import as_input_errors, scenario_of
from environments.gaia2.splits import arguments_of
from environments.keys import JUDGE_SECRET, keys_from_secrets
from environments.models import Session
from environments.opening import Terms, create_session
from grading.core.judges import OFFLINE
from runs.models import Details

# The settings that make a scenario easier or harder.
_TERMS = (
    *("time_scale", "max_turns", "max_scenario_duration", "a2a_app_prop"),
    *("decode_rate_tps", "prefill_rate_tps", "tool_call_seconds"),
)


@dataclass(frozen=True)
class Rules:
    """What an episode records of its split, and is played by from then on."""

    split: str
    settings: Settings
    # By role, the models that ARE may ask.
    models: dict[str, str]

    @classmethod
    def of(cls, record: Json) -> "Rules":
        # Which scenarios the split served has no bearing on playing one.
        settings = Settings.model_validate(record["settings"] | {"scenario_split": None})
        return cls(record["split"], settings, record["models"])

    def as_record(self) -> Json:
        arguments = arguments_of(self.settings)
        del arguments["split_lists"]
        return {"split": self.split, "settings": arguments, "models": self.models}

    @property
    def judge(self) -> str:
        """Rewards that cannot be averaged together have judges of different names."""
        settings = self.settings
        scripted = "strict" if settings.strict_text else "scripted"
        parts = [self.models.get("judge", scripted)[:100]]
        parts += ["dense"] if settings.reward_mode == "dense" else []
        given = {name: getattr(settings, name) for name in _TERMS}
        usual = Settings()
        parts += [f"{name}={n:g}" for name, n in given.items() if n != getattr(usual, name)]
        return shorten(f"ARE ({', '.join(parts)})", 200)


def rules_for(split: str, settings: Settings, capability: str) -> Rules:
    """Refuses what this server cannot play."""
    with as_input_errors():
        require_installed()
    models = {}
    if settings.judge_mode == "llm":
        models["judge"] = site.ADR_JUDGE_MODEL
    if settings.app_agent_share(capability):
        models["app_agent"] = site.ADR_GAIA2_APP_MODEL or site.ADR_JUDGE_MODEL
    if OFFLINE in models.values():
        variable = "ADR_JUDGE_MODEL" if models.get("judge") == OFFLINE else "ADR_GAIA2_APP_MODEL"
        raise InputError(f"This episode needs a language model. Set {variable} on the server.")
    return Rules(split, settings, models)


def open_episode(opening: Opening, settings: Settings) -> Session:
    caller, request = opening.caller, opening.request
    rules = rules_for(request.split_name, settings, scenario_of(opening.item.version).capability)
    model = next(iter(rules.models.values()), OFFLINE)
    keys = keys_from_secrets(caller, request.secrets, model, "local")
    if rules.models and not (keys.or_the_servers() if caller.may_use_server_keys else keys).judge:
        otherwise = ", or set OPENAI_API_KEY on the server" if caller.may_use_server_keys else ""
        raise InputError(
            f"This episode needs {JUDGE_SECRET}, for {model}. "
            f"Pass it in the session's secrets{otherwise}."
        )
    terms = Terms(
        opening.run, rules.judge, "", keys, training_step=request.training_step, split=rules.split
    )
    session = create_session(caller, opening.sid, opening.item, terms, opening.request_digest)
    Details.objects.create(episode=session.episode, record=rules.as_record())
    return session
