"""The config file: TOML in, each part's frozen settings out."""

from monitor.config.load import load_config
from monitor.config.schema import Config

__all__ = ["Config", "load_config"]
