"""The version, here because reading it from the package's metadata slows every start."""

VERSION = "0.2.0"
