"""How much of a text a model trained on English can read."""


def latin_share(text: str) -> float:
    """The share of the text's letters that are Latin, or 1 if it has no letters."""
    if text.isascii():
        return 1.0
    import regex

    letters = "".join(regex.findall(r"\p{L}+", text))
    latin = "".join(regex.findall(r"\p{Latin}+", letters))
    return len(latin) / len(letters) if letters else 1.0
