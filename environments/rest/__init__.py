"""The same episodes as plain JSON, for agents without the SDK."""
