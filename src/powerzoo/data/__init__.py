"""Time series of load, sun, wind and price, with their splits and forecasts."""

from powerzoo.data.bundled import bundled_profiles
from powerzoo.data.errors import DataFileError
from powerzoo.data.files import load_profiles
from powerzoo.data.profiles import SIGNALS, Profiles
from powerzoo.data.splits import SPLITS

__all__ = ["SIGNALS", "SPLITS", "DataFileError", "Profiles", "bundled_profiles", "load_profiles"]
