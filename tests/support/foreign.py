"""Folders written for other tools."""

import pytest


@pytest.fixture
def tree(tmp_path):
    """Writes {relative path: text or bytes} into a new folder."""

    def write(files, name="team"):
        for relative, content in files.items():
            path = tmp_path / name / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write
