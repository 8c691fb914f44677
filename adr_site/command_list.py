"""What `adr --help` prints. A test holds it to the commands that exist."""

COMMANDS_BY_JOB = {
    "Run the server": {
        "serve": "Serve the pages and the agent API (--demo for sample data)",
    },
    "Let people and agents in": {
        "create_user": "Add an account and print its one-time sign-in link",
        "sign_in_link": "Print a new one-time sign-in link for an account",
        "create_token": "Print a new API token",
        "list_tokens": "List the API tokens",
        "revoke_token": "Revoke an API token",
    },
    "Curate tasks": {
        "import_tasks": "Read tasks from a file",
        "export_tasks": "Write every task, with its status",
        "build_dataset": "Cut a release, serve it and write its parquet file",
    },
    "Run and inspect agents": {
        "import_pages": "Fill the local web archive with dated pages",
        "export_episodes": "Write episodes with their steps and verdicts",
    },
}


def help_text() -> str:
    lines = ["usage: adr COMMAND [options]"]
    for job, commands in COMMANDS_BY_JOB.items():
        lines += ["", job, *(f"  {name:<20}{summary}" for name, summary in commands.items())]
    lines += ["", "Run `adr COMMAND --help` for a command's options."]
    return "\n".join(lines)
