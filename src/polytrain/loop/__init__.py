"""The one loop that runs every trainer."""

from polytrain.loop.run import run
from polytrain.loop.settings import Settings
from polytrain.loop.status import Result, Status

__all__ = ["Result", "Settings", "Status", "run"]
