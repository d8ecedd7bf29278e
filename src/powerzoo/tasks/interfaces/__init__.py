"""The multi-agent adapter as other frameworks' classes. Each module imports its framework."""
