"""The subcommands. Each has ``add_arguments`` and ``execute``, and imports what it runs late."""
