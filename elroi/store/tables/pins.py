"""The runs that are pinned for demos."""

from sqlalchemy import Column, Integer, Table

from elroi.store.tables import metadata
from elroi.store.tables.runs import run_id_column

pins = Table("pins", metadata, run_id_column(), Column("position", Integer, nullable=False))
