"""The Open Reward Standard, which the stock `openreward` client speaks."""
