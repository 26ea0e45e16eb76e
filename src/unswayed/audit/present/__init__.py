"""The findings as sentences, tables, figures and a page."""
