import json

import pytest

from tracefield.core import limits
from tracefield.core.errors import InvalidInput, LimitExceeded
from tracefield.texts import ImportedText, read_texts


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_line_endings_and_a_byte_order_mark_change_nothing(save, mark, ending):
    path = save("a.md", f"{mark}# Café{ending}{ending}body{ending}")
    assert read_texts([path]) == [
        ImportedText("# Café\n\nbody\n", key="a.md", place="a.md", origin="a.md")
    ]
    path = save("a.jsonl", f'{mark}"one"{ending}{ending}"two\u2028lines"{ending}')
    assert [each.text for each in read_texts(path)] == ["one", "two\u2028lines"]


def test_a_folder_gives_its_prose_in_order_and_says_what_it_skipped(save, tmp_path):
    for name in ("z.md", "sub/b.TXT", "a.md", ".secret.md", "draft.md", "id_rsa"):
        save(f"notes/{name}", "words")
    save("notes/.gitignore", "draft*")
    save("notes/blank.md", " \n")
    save("notes/binary.txt", b"\x89\0\1")
    (tmp_path / "notes/link.md").symlink_to(tmp_path / save("outside.md", "private"))
    texts = read_texts(["notes", "notes/a.md"])
    assert [each.origin for each in texts] == ["a.md", "sub/b.TXT", "z.md"]
    assert texts[1].key == read_texts("notes/sub/b.TXT")[0].key == "b.TXT"
    for words in ("secret.md': hidden", "draft.md': listed", "id_rsa': not", "link.md': a symb"):
        assert words in " ".join(texts.skipped)
    assert len(texts.skipped) == 7


def test_json_lines_records(save):
    records = [
        {"Text": "a", "Key": 7, "tags": ["x", "y", "x"], "agentId": "scout", "strength": 1},
        {"text": None, "page_content": "b", "tags": "one, tag", "url": "u"},
        {"content": ""},
    ]
    texts = read_texts([save("n.jsonl", "\n".join(map(json.dumps, records)))])
    assert texts == [
        ImportedText("a", "7", ("x", "y"), "scout", 1.0, "n.jsonl line 1"),
        ImportedText("b", tags=("one, tag",), place="n.jsonl line 2"),
    ]
    assert texts.skipped == [
        "Skipped 1 blank text in 'n.jsonl'.",
        "Skipped the keys 'url' in 'n.jsonl'.",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "cut', "cut short"),
        ("3", "must be a string"),
        ('"\\ud800"', "lone surrogate"),
        ('{"title": "a"}', "no text among 'title'"),
        ('{"text": "a", "strength": NaN}', "strength"),
        ('{"text": "a", "strength": true}', "strength"),
        ('{"text": "a", "key": "\\u001b"}', "key"),
        ('{"text": "a", "tags": [[]]}', "tag"),
        pytest.param("[" * 100_000, "nested", id="deep"),
    ],
)
def test_one_bad_line_refuses_everything_and_is_named(save, line, message):
    with pytest.raises(InvalidInput, match=f"n.jsonl line 2.*{message}"):
        read_texts([save("a.md", "fine"), save("n.jsonl", f'"fine"\n{line}')])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(save, encoding):
    save("notes/a.txt", "café".encode(encoding))
    with pytest.raises(InvalidInput, match="--encoding"):
        read_texts(["notes"])
    assert read_texts(["notes"], encoding=encoding)[0].text == "café"


@pytest.mark.parametrize("limit", ["TEXT_BYTES", "TEXTS_PER_CALL", "NAMES_PER_CALL"])
def test_limits_hold(save, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(LimitExceeded):
        read_texts([save("n.jsonl", '{"text": "é", "tags": ["a", "b"]}\n"b"')])


@pytest.mark.parametrize(
    "paths", [[], ["missing.md"], ["blank.md"], ["a.json"], [3], None, "\ud800.md"]
)
def test_paths_without_text_are_refused(save, paths):
    save("blank.md", "")
    save("a.json", '["a", "b"]')
    with pytest.raises(InvalidInput):
        read_texts(paths)


def test_a_null_text_is_skipped_as_a_blank_one_is(tmp_path):
    (tmp_path / "chat.jsonl").write_text('{"content": null}\n{"content": "Done."}\n')
    texts = read_texts(tmp_path / "chat.jsonl")
    assert [text.text for text in texts] == ["Done."]
    assert "1 blank text" in texts.skipped[0]
