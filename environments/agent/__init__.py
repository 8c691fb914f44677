"""The built-in agent: a model that plays released tasks, as an outside agent would."""
