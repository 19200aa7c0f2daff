"""Audited form-transfer studies and Tibetan segmentation rules, on Dagster and DuckDB."""

__version__ = "0.3.0"
