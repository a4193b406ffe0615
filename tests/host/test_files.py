"""Files that are written whole."""

import pytest
from jumar.files import read_sealed, write_sealed, write_whole


def test_a_file_with_the_longest_name_is_replaced_and_leaves_no_draft(tmp_path):
    path = tmp_path / "new" / ("x" * 255)
    write_whole(path, b"first")
    write_whole(path, b"second")
    assert [(each, each.read_bytes()) for each in path.parent.iterdir()] == [(path, b"second")]


def test_a_failure_names_the_file_and_leaves_no_draft(tmp_path):
    (path := tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError) as raised:
        write_whole(path, b"text")
    assert raised.value.filename == str(path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_sealed_entry_is_read_only_whole_and_under_its_own_name(tmp_path):
    path, other = tmp_path / "a", tmp_path / "b"
    write_sealed(path, b"two\nlines")
    assert (read_sealed(path), read_sealed(other)) == (b"two\nlines", None)
    other.write_bytes(path.read_bytes())
    path.write_bytes(path.read_bytes()[:-1])
    assert (read_sealed(path), read_sealed(other)) == (None, None)
