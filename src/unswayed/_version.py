"""The release number, apart from the package's index so that any module can import it."""

__version__ = "0.1.0"
