"""The error of the readers, apart from them so that naming it imports no pandas."""


class DataFileError(ValueError):
    """A file of time series cannot be read without guessing."""
