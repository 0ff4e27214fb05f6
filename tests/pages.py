"""Reading our pages as a browser would."""

from html.parser import HTMLParser

ODD_NAMES = [
    "<script>alert(1)</script>",
    '"><img src=x>',
    "=SUM(A1)",
    "猫",
    "बिल्ली",
    "{{ 7*7 }} $a$",
]


class Page(HTMLParser):
    """`texts` has the pieces of text by the tag that they follow."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.images, self.texts = [], [], {}
        self.feed(path.read_text(encoding="utf-8"))
        assert "script" not in self.tags
        assert all(image["src"].startswith("data:image/") for image in self.images)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.images += [dict(attributes)] * (tag == "img")

    def handle_data(self, data):
        if self.tags:
            self.texts.setdefault(self.tags[-1], []).append(data)

    def __contains__(self, text):
        return any(text in piece for pieces in self.texts.values() for piece in pieces)
