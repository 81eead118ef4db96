import markdown
from flask import request


def main() -> str:
    """Answers with the request's Markdown as HTML."""
    return markdown.markdown(request.get_data(as_text=True) or "Send me some *Markdown*.") + "\n"
