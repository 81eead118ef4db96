from counting import count_words
from flask import request


def main() -> dict[str, int]:
    return count_words(request.get_data(as_text=True))
