"""What can go wrong. Each message is written for the person who runs the product."""


class Gaia2Error(Exception):
    """A call that raises one of these has added nothing to its episode."""


class NotInstalledError(Gaia2Error):
    """ARE's environment is missing, or could not be built."""


class SourceError(Gaia2Error):
    """A file, folder or data set holds no readable scenarios, or a split cannot be made."""


class ScenarioError(Gaia2Error):
    """ARE cannot load or replay a scenario. The message may quote the oracle: not for agents."""


class UsageRequiredError(Gaia2Error):
    """The settings require a usage report, and this turn had none. Safe to show to an agent."""


class ModelError(Gaia2Error):
    """The judge's or an app agent's model is missing or failed. The action can be sent again."""


class WorkerError(Gaia2Error):
    """A worker keeps dying, or a call passed its time limit. The episode can go on."""
